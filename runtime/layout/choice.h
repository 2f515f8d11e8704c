/* Finds the layout that a spec's tensor gets on a machine. */
#ifndef TW_RUNTIME_LAYOUT_CHOICE_H
#define TW_RUNTIME_LAYOUT_CHOICE_H

#include "runtime/args.h"

typedef struct {
    const tw_document *document;
    tw_target target;
    int threads;
    bool untuned;
    bool is_fixed; /* the options name the layout, or the plain evaluator runs */
    tw_arrangement fixed;
} tw_chooser;

/* Reads tw_options.layout into `is_fixed` and `fixed`. */
tw_status tw_chooser_read(tw_chooser *chooser, const tw_options *options, tw_error *err);

/* `device` is where the options lead, or NULL. */
tw_status tw_chooser_start(tw_chooser *chooser, const tw_spec *spec, const tw_options *options,
                           tw_device *device, tw_error *err);

/* Likewise, and opens the device. */
tw_status tw_chooser_open(tw_chooser *chooser, const tw_spec *spec, const tw_options *options,
                          tw_error *err);

/* Describes a tensor as dense, with its components. */
tw_status tw_field_describe(const tw_document *document, const tw_tensor *tensor, tw_array *field,
                            tw_error *err);

tw_lattice tw_chooser_lattice(const tw_chooser *chooser, const tw_array *field);

/* Arranges such a field, and says whether its layout was timed. */
bool tw_chooser_arrange(const tw_chooser *chooser, tw_array *field);

/* Describes a parameter as tw_args_allocate_for would make it. */
tw_status tw_chooser_describe(const tw_chooser *chooser, const tw_args *args, const char *name,
                              tw_array *like, tw_error *err);

#endif
