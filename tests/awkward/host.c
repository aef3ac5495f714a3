/* host PLUGIN...: loads, runs and closes each in turn. It has no C++ runtime of its own. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        void *plugin = dlopen(arguments[i], RTLD_NOW);
        if (!plugin)
            return puts(dlerror());
        uint64_t (*run)(uint64_t) = dlsym(plugin, "run_plugin");
        printf("%lu\n", run(1));
        dlclose(plugin);
    }
    return 3;
}
