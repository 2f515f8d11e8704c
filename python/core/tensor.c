/* The Tensor type: a library array, whose layout is the library's choice. */
#include "python/core/core.h"
#include "runtime/layout/arrange.h"

static PyObject *wrap(tw_array *array)
{
    tw_python_tensor *self = PyObject_New(tw_python_tensor, &tw_python_tensor_type);
    if (self)
        self->array = array;
    else
        tw_array_destroy(array);
    return (PyObject *)self;
}

PyObject *tw_python_tensor_new(const tw_array *like, const char *name)
{
    tw_array *array;
    tw_error err;
    return tw_array_create(like, name, &array, &err) == TW_OK ? wrap(array) : tw_python_raise(&err);
}

PyObject *tw_python_allocate(PyObject *Py_UNUSED(module), PyObject *call)
{
    PyObject *document, *bindings;
    const char *kernel, *name;
    tw_options options;
    if (!PyArg_ParseTuple(call, "O!sO&O!s", &tw_python_document_type, &document, &kernel,
                          tw_python_options, &options, &PyList_Type, &bindings, &name))
        return NULL;
    tw_args *args = tw_python_args(document, kernel, bindings);
    if (!args)
        return NULL;
    tw_array *array;
    tw_error err;
    tw_status status = tw_args_allocate_for(args, name, &options, &array, &err);
    tw_args_destroy(args);
    return status == TW_OK ? wrap(array) : tw_python_raise(&err);
}

PyObject *tw_python_tune_layout(PyObject *Py_UNUSED(module), PyObject *call)
{
    PyObject *document, *bindings;
    const char *kernel;
    tw_options options;
    double seconds;
    if (!PyArg_ParseTuple(call, "O!sO&O!d", &tw_python_document_type, &document, &kernel,
                          tw_python_options, &options, &PyList_Type, &bindings, &seconds))
        return NULL;
    tw_args *args = tw_python_args(document, kernel, bindings);
    if (!args)
        return NULL;
    tw_error err;
    PyThreadState *thread = PyEval_SaveThread();
    tw_status status = tw_args_tune_layout(args, &options, seconds, &err);
    PyEval_RestoreThread(thread);
    tw_args_destroy(args);
    if (status != TW_OK)
        return tw_python_raise(&err);
    Py_RETURN_NONE;
}

static void tensor_free(PyObject *self)
{
    tw_array_destroy(tw_python_as_tensor(self));
    PyObject_Free(self);
}

static PyObject *tensor_numpy(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const tw_array *array = tw_python_as_tensor(self);
    tw_array dense = tw_array_densely(array);
    PyObject *copy = tw_python_numpy_new(&dense, false);
    if (!copy)
        return NULL;
    tw_error err;
    void *data = PyArray_DATA((PyArrayObject *)copy);
    PyThreadState *thread = PyEval_SaveThread();
    tw_status status = tw_array_read(array, array->type, NULL, data, &err);
    PyEval_RestoreThread(thread);
    if (status == TW_OK)
        return copy;
    Py_DECREF(copy);
    return tw_python_raise(&err);
}

/* NumPy converts the result to the type that it asked for. */
static PyObject *tensor_array(PyObject *self, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"dtype", "copy", NULL};
    PyObject *dtype = NULL, *copy = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OO", names, &dtype, &copy))
        return NULL;
    if (copy == Py_False)
        return tw_python_raise(
            &(tw_error){TW_ERR_ARGUMENT, "a Tensor becomes a NumPy array only by a copy"});
    return tensor_numpy(self, NULL);
}

/* An array that the library can read where it is: `values`, or else a copy of it. */
static PyObject *make_readable(PyObject *values)
{
    PyObject *module = PyImport_ImportModule("tilewright._arrays");
    PyObject *array =
        module ? PyObject_CallMethod(module, "as_array", "sO", "the data", values) : NULL;
    PyObject *usable =
        array ? PyObject_CallMethod(module, "make_usable", "sO", "the data", array) : NULL;
    Py_XDECREF(array);
    Py_XDECREF(module);
    if (usable && !PyArray_Check(usable)) {
        Py_DECREF(usable);
        return PyErr_Format(PyExc_TypeError, "the data is not a NumPy array");
    }
    return usable;
}

static tw_status write_values(tw_array *array, PyArrayObject *values, tw_error *err)
{
    int64_t strides[TW_MAX_RANK];
    tw_type type = tw_python_type_of((PyObject *)values);
    bool fits = PyArray_NDIM(values) == array->rank;
    for (int axis = 0; fits && axis < array->rank; axis++) {
        fits = PyArray_DIM(values, axis) == array->extents[axis];
        strides[axis] = PyArray_STRIDE(values, axis) / (npy_intp)tw_type_size(type);
    }
    if (!fits)
        return tw_error_set(err, TW_ERR_ARGUMENT, "the data does not have the tensor's shape");
    PyThreadState *thread = PyEval_SaveThread();
    tw_status status = tw_array_write(array, type, strides, PyArray_DATA(values), err);
    PyEval_RestoreThread(thread);
    return status;
}

static PyObject *tensor_write(PyObject *self, PyObject *values)
{
    PyObject *readable = make_readable(values);
    if (!readable)
        return NULL;
    tw_error err;
    tw_status status = write_values(tw_python_as_tensor(self), (PyArrayObject *)readable, &err);
    Py_DECREF(readable);
    if (status != TW_OK)
        return tw_python_raise(&err);
    Py_RETURN_NONE;
}

static PyObject *tensor_shape(PyObject *self, void *Py_UNUSED(unused))
{
    return tw_python_shape(tw_python_as_tensor(self));
}

static PyObject *tensor_dtype(PyObject *self, void *Py_UNUSED(unused))
{
    return tw_python_dtype(tw_python_as_tensor(self)->type);
}

static PyObject *tensor_layout(PyObject *self, void *Py_UNUSED(unused))
{
    char name[TW_LAYOUT_BYTES];
    return tw_python_string(tw_array_layout(tw_python_as_tensor(self), name));
}

static PyObject *tensor_repr(PyObject *self)
{
    const tw_array *array = tw_python_as_tensor(self);
    PyObject *shape = tw_python_shape(array);
    PyObject *text =
        shape ? PyUnicode_FromFormat("<tilewright.Tensor %s%R, %s>", tw_type_name(array->type),
                                     shape, tw_arrangement_print(array->arrangement).text)
              : NULL;
    Py_XDECREF(shape);
    return text;
}

static PyMethodDef tensor_methods[] = {
    {"numpy", tensor_numpy, METH_NOARGS, "A new NumPy array with its values."},
    {"write", tensor_write, METH_O, "Replaces its values by those of an array of its shape."},
    {"__array__", (PyCFunction)(void (*)(void))tensor_array, METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

static PyGetSetDef tensor_attributes[] = {
    {"shape", tensor_shape, NULL, "Its extents.", NULL},
    {"dtype", tensor_dtype, NULL, "Its element type.", NULL},
    {"layout", tensor_layout, NULL, "The name of its layout.", NULL},
    {0},
};

PyTypeObject tw_python_tensor_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "tilewright.Tensor",
    .tp_doc = "A tensor in the library's layout. Spec.allocate makes it.",
    .tp_basicsize = sizeof(tw_python_tensor),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = tensor_free,
    .tp_repr = tensor_repr,
    .tp_methods = tensor_methods,
    .tp_getset = tensor_attributes,
};
