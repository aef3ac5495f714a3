#ifndef CLI_UNCORE_MESH_SCREEN_H
#define CLI_UNCORE_MESH_SCREEN_H

#include <stallmap/mesh.h>

/* Shows a mesh that is counting `rings` until the user quits. Returns the exit status. */
int mesh_screen(struct stallmap_mesh *mesh, struct stallmap_mesh_view view, unsigned rings, double interval);

#endif
