/* An MPI job in which rank 1 reads `halo` four times as long as the others. All read `grid` alike. */
#include "common.h"

/* Open MPI's interface, so that its large development package is not needed. */
extern char ompi_mpi_comm_world[];
int MPI_Init(int *argc, char ***argv);
int MPI_Comm_rank(void *group, int *rank);
int MPI_Barrier(void *group);
int MPI_Finalize(void);

enum { WORDS = 1 << 21 };
static uint64_t grid[WORDS];

static NOINLINE uint64_t *new_halo(void)
{
    return memset(malloc(sizeof grid), 1, sizeof grid);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(ompi_mpi_comm_world, &rank);
    probe(memset(grid, 1, sizeof grid), WORDS, 0.1);
    MPI_Barrier(ompi_mpi_comm_world);
    probe(new_halo(), WORDS, rank == 1 ? 0.32 : 0.08);
    MPI_Barrier(ompi_mpi_comm_world);
    printf("rank %d finished\n", rank);
    return MPI_Finalize();
}
