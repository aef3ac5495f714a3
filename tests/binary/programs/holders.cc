/* A comment names what holds the block that its line allocates. With "?", none will do too. */
#include <deque>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#define APART __attribute__((noinline))

template <class T> static void keep(T &value)
{
    __asm__ volatile("" : : "r"(&value) : "memory");
}

template <class T> class Buffer
{
    T *first = nullptr;
    long count = 0;

  public:
    void make(long wanted)
    {
        first = new T[count = wanted];
    }
};

struct Part {
    long id = 0;
    std::vector<int> corners;
};

struct Mesh {
    std::vector<double> heights;
    std::unique_ptr<double[]> pressure;
    Buffer<float> speeds;
    Part part;
    std::unique_ptr<Part> spare;
    std::shared_ptr<Part> shared;
    std::vector<std::vector<long>> rows;
    static int *table;

    APART explicit Mesh(long count)
    {
        heights.resize(count);             // mesh->heights
        pressure.reset(new double[count]); // mesh->pressure
        speeds.make(count);                // mesh->speeds
        part.corners.assign(count, 1);     // mesh->part.corners
        spare = std::make_unique<Part>();  // mesh->spare
        spare->corners.reserve(count);     // mesh->spare->corners
        shared = std::make_shared<Part>(); // mesh->shared
        rows.resize(count);                // mesh->rows
        for (long i = 0; i < count; i++)
            rows[i].push_back(i); // mesh->rows[i]
    }
};

int *Mesh::table = new int[100];      // Mesh::table
std::vector<short> global_list(1000); // global_list

struct Base {
    virtual ~Base() = default;
    virtual void grow(long count) = 0;
};

struct Derived : Base {
    std::vector<char> bytes;
    APART void grow(long count) override
    {
        bytes.resize(count); // Derived::bytes
        keep(count);
    }
};

static volatile unsigned long one = 1;

APART Base *hide(Base *base)
{
    return reinterpret_cast<Base *>(reinterpret_cast<unsigned long>(base) * one);
}

APART std::vector<float> make_list(long count)
{
    std::vector<float> made(count); // returned
    keep(made);
    return made;
}

/* Optimised, these share their places with the variables that the caller declares afterwards. */
static inline __attribute__((always_inline)) void use_two_lists(long count)
{
    std::vector<int> early, other;
    keep(early), keep(other);
    early.resize(count); // early
    other.resize(count); // other
    keep(early), keep(other);
}

APART void share_places(long count)
{
    use_two_lists(count);
    std::vector<long> late(count); // late
    std::vector<long> last(count); // last
    keep(late), keep(last);
}

int main(int argc, char **)
{
    long count = argc + 7;
    Mesh *mesh = new Mesh(count);                 // mesh
    std::vector<double> contribution(count, 2.0); // contribution
    keep(contribution);
    std::vector<float> returned = make_list(count);
    keep(returned);
    std::unique_ptr<long[]> owned(new long[count]); // owned
    keep(owned);
    std::map<long, long> sorted;
    keep(sorted);
    sorted[count] = 1; // sorted
    keep(sorted);
    std::unordered_map<long, long> hashed;
    keep(hashed);
    hashed[count] = 1; // hashed
    keep(hashed);
    std::deque<long> queue; // queue
    keep(queue);
    share_places(count);
    Derived derived;
    hide(&derived)->grow(count);
    keep(*mesh);
}
