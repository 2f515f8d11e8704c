/* Runs a plan on the arrays of one call, and gathers its outputs. */
#include "python/core/core.h"

/* Flops plus bytes that take a few microseconds. */
#define BRIEF_WORK 5e4

static const int numpy_types[TW_TYPE_COUNT] = {
    [TW_F32] = NPY_FLOAT32,     [TW_F64] = NPY_FLOAT64, [TW_C64] = NPY_COMPLEX64,
    [TW_C128] = NPY_COMPLEX128, [TW_U8] = NPY_UINT8,    [TW_I32] = NPY_INT32,
    [TW_U32] = NPY_UINT32,      [TW_I64] = NPY_INT64,   [TW_U64] = NPY_UINT64,
};

/* Where a call runs, if some of its arrays are on a GPU. */
typedef struct {
    PyObject *visit;
    int ordinal;
    void *stream;
} gpu_place;

PyObject *tw_python_dtype(tw_type type)
{
    return (PyObject *)PyArray_DescrFromType(numpy_types[type]);
}

/* NumPy promises 16 bytes of alignment, so the array is a view into a slightly longer one. */
PyObject *tw_python_numpy_new(const tw_array *like, bool zeroed)
{
    npy_intp extents[TW_MAX_RANK];
    npy_intp strides[TW_MAX_RANK];
    npy_intp size = tw_types[like->type].size;
    for (int axis = 0; axis < like->rank; axis++) {
        extents[axis] = like->extents[axis];
        strides[axis] = like->strides[axis] * size;
    }
    npy_intp bytes = tw_array_count(like) * size + TW_ARRAY_ALIGNMENT;
    PyObject *base =
        zeroed ? PyArray_ZEROS(1, &bytes, NPY_UINT8, 0) : PyArray_SimpleNew(1, &bytes, NPY_UINT8);
    if (!base)
        return NULL;
    char *start = PyArray_BYTES((PyArrayObject *)base);
    start += -(uintptr_t)start & (TW_ARRAY_ALIGNMENT - 1);
    PyObject *array = PyArray_New(&PyArray_Type, like->rank, extents, numpy_types[like->type],
                                  strides, start, 0, NPY_ARRAY_WRITEABLE, NULL);
    if (!array)
        Py_DECREF(base);
    else if (PyArray_SetBaseObject((PyArrayObject *)array, base) < 0)
        Py_CLEAR(array);
    return array;
}

static void *data_of(PyObject *array)
{
    const tw_python_borrowed *lent = tw_python_as_borrowed(array);
    return lent ? lent->layout.data : PyArray_DATA((PyArrayObject *)array);
}

tw_type tw_python_type_of(PyObject *array)
{
    int type = 0;
    while (type < TW_TYPE_COUNT &&
           !PyArray_EquivTypenums(numpy_types[type], PyArray_TYPE((PyArrayObject *)array)))
        type++;
    return (tw_type)type;
}

/* The caller's library allocates it if it can. Returns it Borrowed. */
static PyObject *new_gpu_array(const tw_slot *slot, const gpu_place *gpu)
{
    const tw_array *like = &slot->outer;
    const char *name = slot->argument.name;
    PyObject *array =
        PyObject_CallMethod(gpu->visit, "allocate", "sNNN", name, tw_python_shape(like),
                            tw_python_dtype(like->type), PyBool_FromLong(like->column_major));
    if (array != Py_None)
        return array;
    Py_DECREF(array);
    return PyObject_CallMethod(gpu->visit, "adopt", "sN", name,
                               tw_python_device_array(like, gpu->ordinal, name, gpu->stream));
}

static tw_status start_on_gpu(const tw_slot *slot, void *data, const tw_cell *value,
                              const gpu_place *gpu, tw_error *err)
{
    size_t bytes = (size_t)slot->span.high;
    if (!bytes || (!value && slot->argument.is_overwritten))
        return TW_OK;
    tw_device *device;
    TW_TRY(tw_device_open(gpu->ordinal, &device, err));
    return value ? tw_device_upload(device, data, value, bytes, gpu->stream, err)
                 : tw_device_fill(device, data, 0, bytes, gpu->stream, err);
}

/* An output whose memory was not passed starts as `start`, or else its default, or else zeros. */
static PyObject *new_output(const tw_slot *slot, PyObject *start, const gpu_place *gpu)
{
    tw_error err;
    tw_cell converted;
    const tw_cell *value = start ? &converted : slot->has_value ? &slot->value : NULL;
    if (start && tw_array_copy_element(slot->outer.type, &converted, tw_python_type_of(start),
                                       data_of(start), slot->argument.name, &err) != TW_OK)
        return tw_python_raise(&err);
    if (!gpu) {
        PyObject *array = tw_python_numpy_new(&slot->outer, !slot->argument.is_overwritten);
        if (array && value)
            memcpy(data_of(array), value, tw_type_size(slot->outer.type));
        return array;
    }
    PyObject *array = new_gpu_array(slot, gpu);
    if (!array || start_on_gpu(slot, data_of(array), value, gpu, &err) == TW_OK)
        return array;
    Py_DECREF(array);
    return tw_python_raise(&err);
}

/* Fills `data`, and puts the arrays that it has to make in `made`. */
static bool gather(const tw_python_plan *self, PyObject *const *arguments, const gpu_place *gpu,
                   void **data, tw_array **tensors, PyObject **made)
{
    for (int k = 0; k < self->count; k++) {
        const tw_python_route *route = &self->routes[k];
        const tw_slot *slot = &self->plan->slots[k];
        PyObject *array = route->position < 0 ? NULL : arguments[route->position];
        bool can_start = slot->has_value || !route->argument->is_required;
        if (slot->is_output && !slot->in_memory && !route->argument->is_list && can_start) {
            array = made[k] = self->has_tensors && slot->outer.rank > 0
                                  ? tw_python_tensor_new(&slot->outer, slot->argument.name)
                                  : new_output(slot, array, gpu);
            if (!array)
                return false;
        }
        tensors[k] = array ? tw_python_as_tensor(array) : NULL;
        data[k] = array && !tensors[k] ? data_of(array) : NULL;
    }
    return true;
}

static bool run(tw_python_plan *self, void *const *data, tw_array *const *tensors,
                const gpu_place *gpu)
{
    tw_error err;
    PyThreadState *thread = self->is_brief || self->has_lists ? NULL : PyEval_SaveThread();
    tw_status status = tw_plan_run_with(self->plan, data, self->has_tensors ? tensors : NULL,
                                        gpu ? gpu->stream : NULL, &err);
    if (thread)
        PyEval_RestoreThread(thread);
    if (status != TW_OK)
        return tw_python_raise(&err);
    const tw_workload *work = &self->plan->workload;
    self->is_brief = !self->on_gpu && self->plan->executable && !self->plan->work_varies &&
                     work->flops + work->bytes_read + work->bytes_written < BRIEF_WORK;
    return true;
}

/* A NumPy array over managed memory is used in place, so the run itself has not waited for it. */
static bool wait_for_numpy(const tw_python_plan *self, PyObject *const *arguments,
                           const gpu_place *gpu)
{
    for (int k = 0; self->on_gpu && k < self->count; k++) {
        Py_ssize_t position = self->routes[k].position;
        const tw_slot *slot = &self->plan->slots[k];
        if (position >= 0 && PyArray_Check(arguments[position]) && slot->in_memory &&
            (slot->outer.rank > 0 || slot->is_output))
            return tw_python_wait(tw_plan_device(self->plan), gpu ? gpu->stream : NULL);
    }
    return true;
}

/* Copies the lists out before anything can start another run. */
static bool take_lists(const tw_python_plan *self, PyObject **made)
{
    for (int k = 0; self->has_lists && k < self->count; k++) {
        if (!self->routes[k].argument->is_list)
            continue;
        const tw_array *list = self->plan->slots[k].result;
        made[k] = tw_python_numpy_new(list, false);
        if (!made[k] || tw_array_read(list, list->type, NULL, data_of(made[k]), NULL) != TW_OK)
            return false;
    }
    return true;
}

static PyObject *output(const tw_python_route *route, PyObject *const *arguments, PyObject *made)
{
    PyObject *array = made ? made : arguments[route->position];
    const tw_python_borrowed *lent = tw_python_as_borrowed(array);
    if (lent)
        array = lent->owner;
    Py_INCREF(array);
    return made && PyArray_Check(made) ? PyArray_Return((PyArrayObject *)array) : array;
}

static PyObject *collect(const tw_python_plan *self, PyObject *const *arguments,
                         PyObject *const *made)
{
    PyObject *outputs = self->single ? NULL : PyDict_New();
    for (int k = 0; (self->single || outputs) && k < self->count; k++) {
        if (!self->routes[k].argument->is_output)
            continue;
        PyObject *value = output(&self->routes[k], arguments, made[k]);
        if (self->single)
            return value;
        if (!value || PyDict_SetItem(outputs, self->routes[k].name, value) < 0)
            Py_CLEAR(outputs);
        Py_XDECREF(value);
    }
    return outputs;
}

static bool find_place(const tw_python_plan *self, const tw_python_borrowed *lent, gpu_place *gpu)
{
    assert(tw_plan_device(self->plan) == lent->device);
    PyObject *stream = PyObject_GetAttrString(lent->visit, "stream");
    *gpu = (gpu_place){lent->visit, lent->device, stream ? PyLong_AsVoidPtr(stream) : NULL};
    Py_XDECREF(stream);
    return !PyErr_Occurred();
}

PyObject *tw_python_plan_call(tw_python_plan *self, PyObject *const *arguments,
                              const tw_python_borrowed *on_gpu)
{
    gpu_place place;
    const gpu_place *gpu = on_gpu ? &place : NULL;
    if (on_gpu && !find_place(self, on_gpu, &place))
        return NULL;
    int count = self->count;
    void *data[count + 1];
    tw_array *tensors[count + 1];
    PyObject *made[count + 1];
    memset(data, 0, sizeof data);
    memset(made, 0, sizeof made);
    PyObject *outputs = NULL;
    if (gather(self, arguments, gpu, data, tensors, made) && run(self, data, tensors, gpu) &&
        wait_for_numpy(self, arguments, gpu) && take_lists(self, made))
        outputs = collect(self, arguments, made);
    for (int k = 0; k < count; k++)
        Py_XDECREF(made[k]);
    return outputs;
}
