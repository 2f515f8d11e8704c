/* tilewright._core: the part of the Python package that every call goes through.
 *
 * Python decides, once for each signature, how a call's arguments map to a plan. This module
 * remembers the answer and replays it. */
#ifndef TW_PYTHON_CORE_H
#define TW_PYTHON_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL tw_python_numpy
#ifndef TW_PYTHON_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "python/core/dlpack.h"
#include "runtime/gpu/device.h"
#include "runtime/plan.h"

typedef struct {
    PyObject ob_base;
    tw_spec *spec;
} tw_python_document;

/* How one of a plan's arguments is found in a call. */
typedef struct {
    const tw_argument *argument;
    PyObject *name;
    Py_ssize_t position; /* among the call's arguments; -1 if it is not passed */
} tw_python_route;

typedef struct {
    PyObject ob_base;
    PyObject *document; /* keeps the spec alive */
    tw_plan *plan;
    int count;
    tw_python_route *routes;
    bool single;      /* a call returns the one output, not a dictionary */
    bool has_lists;   /* they live in the plan, so runs must take turns */
    bool has_tensors; /* so outputs that are left out are Tensors too */
    bool on_gpu;      /* so any run may have to wait */
    bool is_brief;    /* compiled, and over sooner than the GIL could change hands */
} tw_python_plan;

typedef struct {
    PyObject ob_base;
    PyObject *owner;            /* the array that it stands for */
    PyObject *visit;            /* the tilewright._gpu.Visit of its call */
    tw_dl_versioned *versioned; /* the loan is one of these two */
    tw_dl_legacy *legacy;
    uint64_t flags;
    int device;
    tw_array layout; /* unchecked, as a caller of tilewright.h would pass it */
} tw_python_borrowed;

typedef struct {
    PyObject ob_base;
    tw_array *array;
} tw_python_tensor;

extern PyTypeObject tw_python_tensor_type, tw_python_document_type, tw_python_plan_type,
    tw_python_dispatcher_type, tw_python_borrowed_type, tw_python_device_array_type;

/* NULL if the object is anything else. */
static inline tw_python_borrowed *tw_python_as_borrowed(PyObject *object)
{
    return Py_IS_TYPE(object, &tw_python_borrowed_type) ? (tw_python_borrowed *)object : NULL;
}

/* The library array of a Tensor; NULL for anything else. */
static inline tw_array *tw_python_as_tensor(PyObject *object)
{
    return Py_IS_TYPE(object, &tw_python_tensor_type) ? ((tw_python_tensor *)object)->array : NULL;
}

/* A Tensor of zeros, laid out as `like`. */
PyObject *tw_python_tensor_new(const tw_array *like, const char *name);

/* A NumPy array with the strides of `like`, which are dense. */
PyObject *tw_python_numpy_new(const tw_array *like, bool zeroed);

/* The language's type for a NumPy array's; TW_TYPE_COUNT if it has none. */
tw_type tw_python_type_of(PyObject *array);

/* Makes the args from a list of tilewright._arrays.Binding, or raises. */
tw_args *tw_python_args(PyObject *document, const char *kernel, PyObject *bindings);

PyObject *tw_python_allocate(PyObject *module, PyObject *call);
PyObject *tw_python_tune_layout(PyObject *module, PyObject *call);

uint8_t tw_python_dl_kind(tw_type type);
PyObject *tw_python_dtype(tw_type type);
PyObject *tw_python_shape(const tw_array *layout);

/* New DeviceArrays, for work that is queued on `stream`. `like` must be described. */
PyObject *tw_python_device_array(const tw_array *like, int ordinal, const char *name, void *stream);
PyObject *tw_python_device_copy(const tw_array *from, int ordinal, void *stream);

/* Waits for a stream without the GIL. Raises if that fails. */
bool tw_python_wait(int ordinal, void *stream);

/* Raises tilewright.Error, and returns NULL. */
PyObject *tw_python_raise(const tw_error *err);

/* A string from the library, which may quote bytes that are not UTF-8. */
PyObject *tw_python_string(const char *text);

/* An O& converter from tilewright._arrays.Options, which must outlive the tw_options. */
int tw_python_options(PyObject *object, void *options);

/* Runs on a call's arguments, which have the signature that the plan was made for. `on_gpu` is any
 * of them that is Borrowed, or NULL. */
PyObject *tw_python_plan_call(tw_python_plan *self, PyObject *const *arguments,
                              const tw_python_borrowed *on_gpu);

#endif
