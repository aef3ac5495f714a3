// Heat spreads through a plate whose cells are made of different materials. The tutorial makes this faster:
// -DFIXED builds it with the edit.
#include <cstdio>
#include <cstdlib>
#include <vector>

struct Plate {
    size_t width, height;
    std::vector<double> temperature, conductivity;
};

// The heat that flows from each cell to the one `distance` cells further on.
static void find_flow(const Plate &plate, size_t distance, std::vector<double> &flow)
{
    for (size_t i = 0; i + distance < flow.size(); i++)
        flow[i] = plate.conductivity[i] * (plate.temperature[i] - plate.temperature[i + distance]);
}

static void step(Plate &plate)
{
    size_t cells = plate.width * plate.height;
#ifdef FIXED
    static std::vector<double> east(cells), south(cells);
#else
    std::vector<double> east(cells), south(cells);
#endif
    find_flow(plate, 1, east);
    find_flow(plate, plate.width, south);
    for (size_t i = plate.width; i < cells; i++)
        plate.temperature[i] += east[i - 1] - east[i] + south[i - plate.width] - south[i];
}

int main(int argc, char **argv)
{
    Plate plate{600, 600, {}, {}};
    for (size_t i = 0; i < plate.width * plate.height; i++) {
        plate.temperature.push_back(i < plate.width ? 100 : 20);
        plate.conductivity.push_back(i % 7 ? 0.2 : 0.05);
    }
    for (long steps = argc > 1 ? strtol(argv[1], nullptr, 10) : 200; steps > 0; steps--)
        step(plate);
    printf("%.4f degrees near the hot edge\n", plate.temperature[3 * plate.width + 300]);
}
