/* The HTML report is a fixed page, from the folder `page`, with one JSON document in it. page/types.js
 * describes that document. It is private to the page, so it may change. All give NULL when out of memory. */
#ifndef RENDER_HTML_HTML_H
#define RENDER_HTML_HTML_H

#include "base/json_parts.h"
#include "render/render.h"

/* The most of each to embed. */
struct html_limits {
    size_t objects, brief_objects, heat_maps, segments;
    size_t contended_lines, rows, calls, source_bytes;
};

/* document.c */
json_t *html_document(const struct stallmap_profile *profile, const struct stallmap_report_options *options,
                      const struct html_limits *limits);

/* objects.c: adds to the objects of a JSON report what only the page draws. False when out of memory. */
bool html_describe_objects(const struct stallmap_profile *profile, json_t *objects,
                           const struct html_limits *limits);
json_t *html_brief_objects(const struct stallmap_profile *profile, size_t first, size_t most);
/* Those of several objects. Members are given by position, if that is below `objects`. */
json_t *html_groups(const struct stallmap_profile *profile, size_t objects);

/* stacks.c: likewise. */
json_t *html_stacks(const struct stallmap_profile *profile, size_t objects, size_t most_rows);

/* sources.c: the text around each "file" and "line" that the document mentions, by file. */
json_t *html_sources(const struct stallmap_profile *profile, const char *folder, json_t *document,
                     size_t most_bytes);

/* Generated from the folder `page`. The document goes between them. */
extern const unsigned char html_before_document[], html_after_document[];

#endif
