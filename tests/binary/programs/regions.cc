// Each line that ends in a name belongs to an OpenMP region of that function.
namespace solver
{
__attribute__((noinline)) double relax(const double *values, int count)
{
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < count; i++)
        sum += values[i]; // solver::relax
#pragma omp parallel
#pragma omp single
#pragma omp task shared(sum)
    sum *= values[3]; // solver::relax
    return sum;
}
} // namespace solver

static void clear(double *values, int count)
{
#pragma omp parallel for
    for (int i = 0; i < count; i++)
        values[i] = i; // clear
}

struct Mesh {
    double *heights;
    void raise(int count);
};

void Mesh::raise(int count)
{
#pragma omp parallel for
    for (int i = 0; i < count; i++)
        heights[i]++; // Mesh::raise
}

int main(int argc, char **)
{
    double values[8];
    clear(values, argc);
    return solver::relax(values, argc) > 1;
}
