/* The public handle on a parsed spec. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "runtime/args.h"

static tw_status parse(const char *text, size_t length, const char *file, tw_spec **spec,
                       tw_error *err)
{
    tw_document *document;
    TW_TRY(tw_document_parse(text, length, file, &document, err));
    *spec = malloc(sizeof **spec);
    if (!*spec) {
        tw_document_destroy(document);
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    }
    **spec = (tw_spec){document, tw_document_outline(document)};
    return TW_OK;
}

tw_status tw_spec_load(const char *path, tw_spec **spec, tw_error *err)
{
    *spec = NULL;
    if (!path)
        return tw_error_set(err, TW_ERR_ARGUMENT, "the spec's path is NULL");
    tw_text text = {0};
    tw_status status = tw_file_read(path, TW_MAX_SPEC_BYTES, &text, err);
    if (status == TW_OK)
        status = parse(tw_text_string(&text), text.length, path, spec, err);
    tw_text_release(&text);
    return status;
}

tw_status tw_spec_load_text(const char *text, tw_spec **spec, tw_error *err)
{
    *spec = NULL;
    if (!text)
        return tw_error_set(err, TW_ERR_ARGUMENT, "the spec's text is NULL");
    return parse(text, strlen(text), "<text>", spec, err);
}

void tw_spec_destroy(tw_spec *spec)
{
    if (spec)
        tw_document_destroy(spec->document);
    free(spec);
}

const char *tw_spec_kernel(const tw_spec *spec, int index)
{
    const tw_outline *outline = spec->outline;
    return index >= 0 && index < outline->kernel_count ? outline->kernels[index].name : NULL;
}
