/* The Plan type: makes a plan from what Python bound to each name, tunes it and explains it. */
#include "python/core/core.h"

/* The binding's own record, tilewright._arrays.Binding. */
typedef struct {
    const char *name;
    const char *role; /* size, type, memory or value */
    Py_ssize_t position;
    PyObject *value;
    const char *type;
    unsigned long long dropped; /* a bit for each axis that the tensor lacks */
} binding;

static bool read_binding(PyObject *item, binding *bound)
{
    return PyArg_ParseTuple(item, "ssnOsK", &bound->name, &bound->role, &bound->position,
                            &bound->value, &bound->type, &bound->dropped);
}

static tw_status set_array(tw_args *args, const binding *bound, tw_type type, tw_error *err)
{
    if (tw_python_as_tensor(bound->value))
        return tw_args_set_array(args, bound->name, tw_python_as_tensor(bound->value), err);
    const tw_python_borrowed *lent = tw_python_as_borrowed(bound->value);
    PyArrayObject *array = (PyArrayObject *)bound->value;
    int axes = lent ? lent->layout.rank : PyArray_NDIM(array);
    void *data = lent ? lent->layout.data : PyArray_DATA(array);
    if (axes == 0 && strcmp(bound->role, "value") == 0)
        return tw_args_set_scalar(args, bound->name, type, data, err);
    int64_t extents[axes + 1];
    int64_t strides[axes + 1];
    int rank = 0;
    for (int axis = 0; axis < axes; axis++) {
        if (bound->dropped >> axis & 1)
            continue;
        extents[rank] = lent ? lent->layout.extents[axis] : PyArray_DIM(array, axis);
        strides[rank++] = lent ? lent->layout.strides[axis]
                               : PyArray_STRIDE(array, axis) / (npy_intp)tw_type_size(type);
    }
    return tw_args_set_memory(args, bound->name, type, rank, extents, strides, data, err);
}

static tw_status set_binding(tw_args *args, const binding *bound, tw_error *err)
{
    if (strcmp(bound->role, "size") == 0)
        return tw_args_set_size(args, bound->name, PyLong_AsLongLong(bound->value), err);
    tw_type type;
    if (!tw_type_find(bound->type, &type))
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s: '%s' is not a type of the language",
                            bound->name, bound->type);
    if (strcmp(bound->role, "type") == 0)
        return tw_args_set_type(args, bound->name, type, err);
    assert(PyArray_Check(bound->value) || tw_python_as_borrowed(bound->value) ||
           tw_python_as_tensor(bound->value));
    return set_array(args, bound, type, err);
}

tw_args *tw_python_args(PyObject *document, const char *kernel, PyObject *bindings)
{
    tw_args *args;
    tw_error err;
    tw_status status = tw_args_create(((tw_python_document *)document)->spec, kernel, &args, &err);
    for (Py_ssize_t k = 0; status == TW_OK && k < PyList_GET_SIZE(bindings); k++) {
        binding bound;
        status = read_binding(PyList_GET_ITEM(bindings, k), &bound)
                     ? set_binding(args, &bound, &err)
                     : TW_ERR_ARGUMENT;
    }
    if (status == TW_OK)
        return args;
    tw_args_destroy(args);
    if (!PyErr_Occurred())
        tw_python_raise(&err);
    return NULL;
}

static bool create_plan(tw_python_plan *self, const char *kernel, const tw_options *options,
                        PyObject *bindings)
{
    tw_args *args = tw_python_args(self->document, kernel, bindings);
    if (!args)
        return false;
    tw_error err;
    tw_status status = tw_plan_create(args, options, &self->plan, &err);
    tw_args_destroy(args);
    return status == TW_OK || tw_python_raise(&err);
}

static bool create_routes(tw_python_plan *self, PyObject *bindings)
{
    self->routes = PyMem_Calloc((size_t)self->plan->slot_count + 1, sizeof *self->routes);
    if (!self->routes)
        return PyErr_NoMemory();
    for (; self->count < self->plan->slot_count; self->count++) {
        const tw_argument *argument = tw_plan_argument(self->plan, self->count);
        PyObject *name = PyUnicode_InternFromString(argument->name);
        if (!name)
            return false;
        self->routes[self->count] = (tw_python_route){argument, name, -1};
        self->has_lists |= argument->is_list;
    }
    for (Py_ssize_t k = 0; k < PyList_GET_SIZE(bindings); k++) {
        binding bound;
        if (!read_binding(PyList_GET_ITEM(bindings, k), &bound))
            return false;
        int index = tw_plan_find(self->plan, bound.name);
        if (index >= 0)
            self->routes[index].position = bound.position;
        self->has_tensors |= index >= 0 && tw_python_as_tensor(bound.value);
    }
    return true;
}

static PyObject *plan_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    PyObject *document;
    PyObject *bindings;
    const char *kernel;
    tw_options options;
    int single;
    if (!PyArg_ParseTuple(args, "O!sO&O!p", &tw_python_document_type, &document, &kernel,
                          tw_python_options, &options, &PyList_Type, &bindings, &single))
        return NULL;
    tw_python_plan *self = (tw_python_plan *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    Py_INCREF(document);
    self->document = document;
    self->single = single;
    if (!create_plan(self, kernel, &options, bindings) || !create_routes(self, bindings)) {
        Py_DECREF(self);
        return NULL;
    }
    self->on_gpu = tw_plan_device(self->plan) >= 0;
    self->plan->may_meet_device &= self->on_gpu; /* any other plan sees only NumPy's arrays */
    return (PyObject *)self;
}

static void plan_free(PyObject *object)
{
    tw_python_plan *self = (tw_python_plan *)object;
    for (int k = 0; k < self->count; k++)
        Py_DECREF(self->routes[k].name);
    PyMem_Free(self->routes);
    PyThreadState *thread = self->on_gpu ? PyEval_SaveThread() : NULL; /* it waits for the GPU */
    tw_plan_destroy(self->plan);
    if (thread)
        PyEval_RestoreThread(thread);
    Py_XDECREF(self->document);
    Py_TYPE(object)->tp_free(object);
}

/* Lets Ctrl-C end the search. */
static bool keep_tuning(void *context, const tw_progress *Py_UNUSED(progress))
{
    PyThreadState **thread = context;
    PyEval_RestoreThread(*thread);
    bool go_on = !PyErr_Occurred() && PyErr_CheckSignals() == 0;
    *thread = PyEval_SaveThread();
    return go_on;
}

static PyObject *plan_tune(PyObject *self, PyObject *budget)
{
    double seconds = PyFloat_AsDouble(budget);
    if (PyErr_Occurred())
        return NULL;
    tw_error err;
    PyThreadState *thread = PyEval_SaveThread();
    tw_status status =
        tw_plan_tune(((tw_python_plan *)self)->plan, seconds, keep_tuning, &thread, &err);
    PyEval_RestoreThread(thread);
    if (PyErr_Occurred())
        return NULL;
    if (status != TW_OK)
        return tw_python_raise(&err);
    Py_RETURN_NONE;
}

static PyObject *plan_explain(PyObject *self, PyObject *Py_UNUSED(unused))
{
    char *text;
    tw_error err;
    if (tw_plan_explain(((tw_python_plan *)self)->plan, &text, &err) != TW_OK)
        return tw_python_raise(&err);
    PyObject *string = tw_python_string(text);
    free(text);
    return string;
}

static PyMethodDef plan_methods[] = {
    {"tune", plan_tune, METH_O, "Searches for that many seconds."},
    {"explain", plan_explain, METH_NOARGS, "How the kernel was understood, and how it runs."},
    {0},
};

PyTypeObject tw_python_plan_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "tilewright._core.Plan",
    .tp_basicsize = sizeof(tw_python_plan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = plan_new,
    .tp_dealloc = plan_free,
    .tp_methods = plan_methods,
};
