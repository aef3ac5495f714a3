#include "process/call_links.h"

enum { PAGE_LINKS = 256 };

struct link_page {
    size_t users;
    struct call_link links[PAGE_LINKS];
};

const struct call_link *call_link(const struct call_links *links, uint32_t number)
{
    static const struct call_link undefined;
    const struct link_page *page =
        number / PAGE_LINKS < links->pages.count ? links->pages.items[number / PAGE_LINKS] : NULL;
    return page ? &page->links[number % PAGE_LINKS] : &undefined;
}

bool call_links_define(struct call_links *links, uint32_t number, struct call_link link)
{
    while (links->pages.count <= number / PAGE_LINKS)
        if (!vec_push(&links->pages, NULL))
            return false;
    struct link_page **page = &links->pages.items[number / PAGE_LINKS];
    if (!*page || (*page)->users > 1) {
        struct link_page *own = calloc(1, sizeof *own);
        if (!own)
            return false;
        if (*page) {
            *own = **page;
            (*page)->users--;
        }
        own->users = 1;
        *page = own;
    }
    (*page)->links[number % PAGE_LINKS] = link;
    return true;
}

bool call_links_share(struct call_links *copy, const struct call_links *links)
{
    if (!vec_append(&copy->pages, links->pages.items, links->pages.count))
        return false;
    VEC_EACH (page, &copy->pages)
        if (*page)
            (*page)->users++;
    return true;
}

void call_links_free(struct call_links *links)
{
    VEC_EACH (page, &links->pages)
        if (*page && !--(*page)->users)
            free(*page);
    vec_free(&links->pages);
}
