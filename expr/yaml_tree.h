/* A YAML file as a tree of text, which remembers where each byte came from. */
#ifndef TW_EXPR_YAML_TREE_H
#define TW_EXPR_YAML_TREE_H

#include "expr/source.h"

typedef struct tw_yaml tw_yaml;

/* An alias is the very node that it names. */
struct tw_yaml {
    enum { TW_YAML_SCALAR, TW_YAML_SEQUENCE, TW_YAML_MAPPING } kind;
    size_t at;

    const char *text;        /* a scalar's, terminated */
    const uint32_t *offsets; /* into the source, for each byte of `text` and for its end */

    int count; /* items; a mapping's alternate between distinct scalar keys and their values */
    const tw_yaml **items;

    size_t weight; /* bytes and nodes, with aliases written out */
    int height;
};

/* Reads the front's source into its arena. `*root` is NULL for a file with nothing in it. */
tw_status tw_yaml_read(tw_front *front, const tw_yaml **root);

/* Whether it is empty, `~` or `null`. */
bool tw_yaml_is_null(const tw_yaml *node);

/* The value of a mapping's key, or NULL. */
const tw_yaml *tw_yaml_find(const tw_yaml *mapping, const char *key);

/* Fails unless each key is among the words of `known`, which ", " separates. */
void tw_yaml_check_keys(tw_front *front, const tw_yaml *mapping, const char *known);

#endif
