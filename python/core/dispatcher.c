/* The Dispatcher type: a callable that keeps a plan for each signature it has seen lately.
 *
 * A signature is everything about a call but the data: its keywords, its settings (sizes, types,
 * subscripts), and each array's type, flags, extents and strides. For a new one, `prepare` is given
 * the call and returns a Plan, or None if the arrays cannot be used as they are; such calls go to
 * `fallback`.
 *
 * A call with an array of another library is first offered to `visit`, which calls again with a
 * Borrowed for each array that is on a GPU, or returns NotImplemented if none is. */
#include "python/core/core.h"

enum { MAX_PLANS = 256, MAX_ARGUMENTS = 2 * TW_MAX_PLAN_TENSORS };

/* An output this large may get a schedule for its place in a cache line. */
enum { PLACED_BYTES = 1 << 20 };

typedef struct {
    PyObject ob_base;
    vectorcallfunc vectorcall;
    PyObject *prepare, *fallback, *visit;
    PyObject *settings; /* the set of keywords whose values are not data */
    PyObject *outputs;  /* the set of keywords and positions of outputs */
    PyObject *plans;    /* by signature, oldest first */
} dispatcher;

typedef struct {
    PyObject *const *values;
    Py_ssize_t positional, count;
    PyObject *keywords;               /* a tuple, or NULL */
    PyObject **arrays;                /* each value as an array or a Borrowed; NULL for a setting */
    const tw_python_borrowed *on_gpu; /* any Borrowed among the values */
} call;

static bool is_setting(const dispatcher *self, const call *in, Py_ssize_t k)
{
    if (in->values[k] == Py_None || PyUnicode_Check(in->values[k]))
        return true;
    return k >= in->positional &&
           PySet_Contains(self->settings, PyTuple_GET_ITEM(in->keywords, k - in->positional)) == 1;
}

/* Says whether a value may be an array on a GPU that is yet to be borrowed, and sets `on_gpu`. */
static bool has_stranger(call *in)
{
    bool found = false;
    for (Py_ssize_t k = 0; k < in->count; k++) {
        PyObject *value = in->values[k];
        if (PyArray_CheckExact(value) || PyFloat_CheckExact(value) || PyLong_Check(value) ||
            PyUnicode_Check(value) || value == Py_None || PyType_Check(value) ||
            PyArray_DescrCheck(value) || tw_python_as_tensor(value))
            continue;
        if (tw_python_as_borrowed(value))
            in->on_gpu = tw_python_as_borrowed(value);
        else
            found |= !PyArray_Check(value) && !PyArray_IsAnyScalar(value) && !PyList_Check(value);
    }
    return found && !in->on_gpu;
}

static bool make_arrays(const dispatcher *self, const call *in)
{
    for (Py_ssize_t k = 0; k < in->count; k++) {
        PyObject *value = in->values[k];
        if (is_setting(self, in, k))
            continue;
        if (PyArray_Check(value) || tw_python_as_borrowed(value) || tw_python_as_tensor(value))
            Py_INCREF(value);
        else
            value = PyArray_FROM_O(value);
        in->arrays[k] = value;
        if (!value)
            return false;
    }
    return true;
}

static int place_in_line(const dispatcher *self, const call *in, Py_ssize_t k)
{
    PyArrayObject *array = (PyArrayObject *)in->arrays[k];
    int place = (int)((uintptr_t)PyArray_DATA(array) % TW_ARRAY_ALIGNMENT);
    if (place == 0 || PyArray_NBYTES(array) < PLACED_BYTES)
        return 0;
    PyObject *key = k < in->positional ? PyLong_FromSsize_t(k)
                                       : PyTuple_GET_ITEM(in->keywords, k - in->positional);
    bool is_output = key && PySet_Contains(self->outputs, key) == 1;
    if (k < in->positional)
        Py_XDECREF(key);
    return is_output ? place : 0;
}

/* The first word is negative, which that of a NumPy array never is. */
static npy_intp *describe_layout(npy_intp *words, const tw_array *layout, npy_intp kind)
{
    *words++ = ~(kind << 16 | layout->type << 8 | layout->rank);
    for (int axis = 0; axis < layout->rank; axis++) {
        *words++ = layout->extents[axis];
        *words++ = layout->strides[axis];
    }
    return words;
}

/* The rest of a Tensor's layout follows from its strides and this, which is no GPU's number. */
static npy_intp kind_of(const tw_array *tensor)
{
    tw_arrangement a = tensor->arrangement;
    return (npy_intp)(a.block << 6 | a.order << 3 | a.is_split << 2 | a.is_padded << 1 | 1) << 16;
}

static Py_ssize_t rank_of(PyObject *array)
{
    if (tw_python_as_tensor(array))
        return tw_python_as_tensor(array)->rank;
    const tw_python_borrowed *lent = tw_python_as_borrowed(array);
    return lent ? lent->layout.rank : PyArray_NDIM((PyArrayObject *)array);
}

static npy_intp *describe(npy_intp *words, const dispatcher *self, const call *in, Py_ssize_t k)
{
    const tw_python_borrowed *lent = tw_python_as_borrowed(in->arrays[k]);
    const tw_array *tensor = tw_python_as_tensor(in->arrays[k]);
    if (lent)
        return describe_layout(words, &lent->layout, lent->device);
    if (tensor)
        return describe_layout(words, tensor, kind_of(tensor));
    PyArrayObject *array = (PyArrayObject *)in->arrays[k];
    int rank = PyArray_NDIM(array);
    int flags = (in->arrays[k] == in->values[k]) | PyArray_ISALIGNED(array) << 1 |
                PyArray_ISWRITEABLE(array) << 2 | PyArray_ISNOTSWAPPED(array) << 3;
    *words++ =
        (npy_intp)PyArray_TYPE(array) << 24 | place_in_line(self, in, k) << 16 | rank << 8 | flags;
    for (int axis = 0; axis < rank; axis++) {
        *words++ = PyArray_DIM(array, axis);
        *words++ = PyArray_STRIDE(array, axis);
    }
    return words;
}

static PyObject *describe_all(const dispatcher *self, const call *in)
{
    Py_ssize_t length = in->count;
    for (Py_ssize_t k = 0; k < in->count; k++)
        if (in->arrays[k])
            length += 2 * rank_of(in->arrays[k]);
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, length * (Py_ssize_t)sizeof(npy_intp));
    if (!bytes)
        return NULL;
    npy_intp *words = (npy_intp *)PyBytes_AS_STRING(bytes);
    for (Py_ssize_t k = 0; k < in->count; k++) {
        if (in->arrays[k])
            words = describe(words, self, in, k);
        else
            *words++ = (npy_intp)Py_TYPE(in->values[k]); /* since 8 == 8.0 */
    }
    return bytes;
}

static PyObject *make_signature(const dispatcher *self, const call *in)
{
    PyObject *signature = PyTuple_New(in->count + 2);
    PyObject *arrays = signature ? describe_all(self, in) : NULL;
    if (!arrays) {
        Py_XDECREF(signature);
        return NULL;
    }
    for (Py_ssize_t k = 0; k <= in->count; k++) {
        PyObject *item = k == in->count ? in->keywords : in->values[k];
        if (!item || (k < in->count && in->arrays[k]))
            item = Py_None;
        Py_INCREF(item);
        PyTuple_SET_ITEM(signature, k, item);
    }
    PyTuple_SET_ITEM(signature, in->count + 1, arrays);
    return signature;
}

static int remember(const dispatcher *self, PyObject *signature, PyObject *plan)
{
    Py_ssize_t position = 0;
    PyObject *oldest;
    if (PyDict_GET_SIZE(self->plans) >= MAX_PLANS &&
        PyDict_Next(self->plans, &position, &oldest, NULL)) {
        Py_INCREF(oldest);
        int result = PyDict_DelItem(self->plans, oldest);
        Py_DECREF(oldest);
        if (result < 0)
            return result;
    }
    return PyDict_SetItem(self->plans, signature, plan);
}

static PyObject *find_plan(const dispatcher *self, const call *in)
{
    if (!make_arrays(self, in)) {
        /* Python converts it again, and names the argument when that fails. */
        if (!PyErr_ExceptionMatches(PyExc_ValueError))
            return NULL;
        PyErr_Clear();
        Py_RETURN_NONE;
    }
    PyObject *signature = make_signature(self, in);
    if (!signature)
        return NULL;
    PyObject *plan = PyDict_GetItemWithError(self->plans, signature);
    if (plan) {
        Py_INCREF(plan);
    } else {
        /* If a setting cannot be hashed, `prepare` says what is wrong with it. */
        bool hashable = !PyErr_Occurred();
        PyErr_Clear();
        plan = PyObject_Vectorcall(self->prepare, in->values, (size_t)in->positional, in->keywords);
        if (plan && hashable && remember(self, signature, plan) < 0)
            Py_CLEAR(plan);
    }
    Py_DECREF(signature);
    return plan;
}

static PyObject *dispatch(PyObject *object, PyObject *const *values, size_t flagged,
                          PyObject *keywords)
{
    const dispatcher *self = (dispatcher *)object;
    call in = {.values = values, .positional = PyVectorcall_NARGS(flagged), .keywords = keywords};
    in.count = in.positional + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
    if (in.count > MAX_ARGUMENTS)
        return PyErr_Format(PyExc_TypeError, "more than %d arguments", MAX_ARGUMENTS);
    if (has_stranger(&in)) {
        PyObject *result =
            PyObject_Vectorcall(self->visit, values, (size_t)in.positional, keywords);
        if (result != Py_NotImplemented)
            return result;
        Py_DECREF(result);
    }
    PyObject *arrays[in.count + 1];
    memset(arrays, 0, sizeof arrays);
    in.arrays = arrays;

    PyObject *plan = find_plan(self, &in);
    PyObject *result = NULL;
    if (plan && Py_IS_TYPE(plan, &tw_python_plan_type))
        result = tw_python_plan_call((tw_python_plan *)plan, arrays, in.on_gpu);
    else if (plan)
        result = PyObject_Vectorcall(self->fallback, values, (size_t)in.positional, keywords);
    Py_XDECREF(plan);
    for (Py_ssize_t k = 0; k < in.count; k++)
        Py_XDECREF(arrays[k]);
    return result;
}

static PyObject *dispatcher_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    PyObject *prepare;
    PyObject *fallback;
    PyObject *visit;
    PyObject *settings;
    PyObject *outputs;
    if (!PyArg_ParseTuple(args, "OOOO!O!", &prepare, &fallback, &visit, &PyFrozenSet_Type,
                          &settings, &PyFrozenSet_Type, &outputs))
        return NULL;
    dispatcher *self = (dispatcher *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    Py_INCREF(prepare);
    Py_INCREF(fallback);
    Py_INCREF(visit);
    Py_INCREF(settings);
    Py_INCREF(outputs);
    self->vectorcall = dispatch;
    self->prepare = prepare;
    self->fallback = fallback;
    self->visit = visit;
    self->settings = settings;
    self->outputs = outputs;
    self->plans = PyDict_New();
    if (!self->plans)
        Py_CLEAR(self);
    return (PyObject *)self;
}

/* The callbacks are methods of the dispatcher's owner, which makes a cycle. */
static int dispatcher_traverse(PyObject *object, visitproc visit, void *arg)
{
    Py_VISIT(((dispatcher *)object)->prepare);
    Py_VISIT(((dispatcher *)object)->fallback);
    Py_VISIT(((dispatcher *)object)->visit);
    return 0;
}

static void dispatcher_free(PyObject *object)
{
    dispatcher *self = (dispatcher *)object;
    PyObject_GC_UnTrack(object);
    Py_XDECREF(self->prepare);
    Py_XDECREF(self->fallback);
    Py_XDECREF(self->visit);
    Py_XDECREF(self->settings);
    Py_XDECREF(self->outputs);
    Py_XDECREF(self->plans);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *dispatcher_forget(PyObject *self, PyObject *Py_UNUSED(unused))
{
    PyDict_Clear(((dispatcher *)self)->plans);
    Py_RETURN_NONE;
}

static PyMethodDef dispatcher_methods[] = {
    {"forget", dispatcher_forget, METH_NOARGS, "Drops every plan."},
    {0},
};

PyTypeObject tw_python_dispatcher_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "tilewright._core.Dispatcher",
    .tp_basicsize = sizeof(dispatcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = dispatcher_new,
    .tp_dealloc = dispatcher_free,
    .tp_traverse = dispatcher_traverse,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(dispatcher, vectorcall),
    .tp_methods = dispatcher_methods,
};
