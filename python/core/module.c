/* The module itself, its errors, and the Document type: a parsed spec. */
#define TW_PYTHON_IMPORTS_NUMPY
#include "python/core/core.h"

#include "runtime/units.h"

PyObject *tw_python_string(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *tw_python_raise(const tw_error *err)
{
    PyObject *module = PyImport_ImportModule("tilewright._core");
    PyObject *type = module ? PyObject_GetAttrString(module, "Error") : NULL;
    PyObject *message = type ? tw_python_string(err->message) : NULL;
    if (message)
        PyErr_SetObject(type, message);
    Py_XDECREF(message);
    Py_XDECREF(type);
    Py_XDECREF(module);
    return NULL;
}

PyObject *tw_python_shape(const tw_array *layout)
{
    PyObject *shape = PyTuple_New(layout->rank);
    for (int axis = 0; shape && axis < layout->rank; axis++) {
        PyObject *extent = PyLong_FromLongLong(layout->extents[axis]);
        if (extent)
            PyTuple_SET_ITEM(shape, axis, extent);
        else
            Py_CLEAR(shape);
    }
    return shape;
}

bool tw_python_wait(int ordinal, void *stream)
{
    tw_device *device;
    tw_error err;
    PyThreadState *thread = PyEval_SaveThread();
    tw_status status = tw_device_open(ordinal, &device, &err);
    if (status == TW_OK)
        status = tw_device_wait(device, stream, &err);
    PyEval_RestoreThread(thread);
    return status == TW_OK || tw_python_raise(&err);
}

static PyObject *document_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    const char *source;
    int is_path;
    if (!PyArg_ParseTuple(args, "yp", &source, &is_path))
        return NULL;
    tw_python_document *self = (tw_python_document *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    tw_error err;
    if ((is_path ? tw_spec_load : tw_spec_load_text)(source, &self->spec, &err) == TW_OK)
        return (PyObject *)self;
    Py_DECREF(self);
    return tw_python_raise(&err);
}

static void document_free(PyObject *self)
{
    tw_spec_destroy(((tw_python_document *)self)->spec);
    Py_TYPE(self)->tp_free(self);
}

/* Takes over `item`, and drops the list if either is missing. */
static PyObject *append(PyObject *list, PyObject *item)
{
    if (list && (!item || PyList_Append(list, item) != 0))
        Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

static PyObject *list_names(const char *const *names, int count)
{
    PyObject *list = PyList_New(0);
    for (int k = 0; list && k < count; k++)
        list = append(list, tw_python_string(names[k]));
    return list;
}

/* Its outputs, or else its tensors that have axes. */
static PyObject *list_parameters(const tw_signature *signature, bool outputs)
{
    PyObject *list = PyList_New(0);
    for (int k = 0; list && k < signature->parameter_count; k++) {
        const tw_parameter *parameter = &signature->parameters[k];
        if (outputs ? parameter->is_output : parameter->rank > 0 && !parameter->is_list)
            list = append(list, tw_python_string(parameter->name));
    }
    return list;
}

static PyObject *document_outline(PyObject *self, PyObject *Py_UNUSED(unused))
{
    const tw_outline *outline = ((tw_python_document *)self)->spec->outline;
    PyObject *kernels = PyList_New(0);
    for (int k = 0; kernels && k < outline->kernel_count; k++)
        kernels = append(kernels, Py_BuildValue("sNN", outline->kernels[k].name,
                                                list_parameters(&outline->kernels[k], true),
                                                list_parameters(&outline->kernels[k], false)));
    return Py_BuildValue("NNN", kernels, list_names(outline->sizes, outline->size_count),
                         list_names(outline->type_names, outline->type_name_count));
}

static PyMethodDef document_methods[] = {
    {"outline", document_outline, METH_NOARGS, "Kernels and their tensors, sizes, type names."},
    {0},
};

PyTypeObject tw_python_document_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "tilewright._core.Document",
    .tp_basicsize = sizeof(tw_python_document),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = document_new,
    .tp_dealloc = document_free,
    .tp_methods = document_methods,
};

static PyObject *parse_bytes(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *text;
    if (!PyArg_ParseTuple(args, "s", &text))
        return NULL;
    size_t bytes;
    tw_error err;
    if (tw_bytes_parse(text, &bytes, &err) != TW_OK)
        return tw_python_raise(&err);
    return PyLong_FromSize_t(bytes);
}

int tw_python_options(PyObject *object, void *options)
{
    tw_options read = {0};
    Py_ssize_t memory;
    int reference;
    int untuned;
    if (!PyArg_ParseTuple(object, "sinpps", &read.device, &read.threads, &memory, &reference,
                          &untuned, &read.layout))
        return 0;
    read.memory = (size_t)memory;
    read.reference = reference;
    read.untuned = untuned;
    *(tw_options *)options = read;
    return 1;
}

static PyObject *check_options(PyObject *Py_UNUSED(module), PyObject *object)
{
    tw_options options;
    tw_error err;
    if (!tw_python_options(object, &options))
        return NULL;
    if (tw_options_check(&options, &err) != TW_OK)
        return tw_python_raise(&err);
    Py_RETURN_NONE;
}

static PyObject *wait_for_stream(PyObject *Py_UNUSED(module), PyObject *args)
{
    int ordinal;
    PyObject *address;
    if (!PyArg_ParseTuple(args, "iO", &ordinal, &address))
        return NULL;
    void *stream = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred() || !tw_python_wait(ordinal, stream))
        return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"allocate", tw_python_allocate, METH_VARARGS, "A Tensor of zeros for a kernel's parameter."},
    {"tune_layout", tw_python_tune_layout, METH_VARARGS, "Times layouts for a kernel."},
    {"wait", wait_for_stream, METH_VARARGS, "Waits for a stream of a GPU."},
    {"check_options", check_options, METH_O, "Refuses options that no plan would take."},
    {"parse_bytes", parse_bytes, METH_VARARGS, "Reads an amount of memory, such as 2G."},
    {0},
};

static int fill_module(PyObject *module)
{
    if (_import_array() < 0 || PyModule_AddType(module, &tw_python_document_type) < 0 ||
        PyModule_AddType(module, &tw_python_tensor_type) < 0 ||
        PyModule_AddType(module, &tw_python_plan_type) < 0 ||
        PyModule_AddType(module, &tw_python_dispatcher_type) < 0 ||
        PyModule_AddType(module, &tw_python_borrowed_type) < 0 ||
        PyModule_AddType(module, &tw_python_device_array_type) < 0 ||
        PyModule_AddStringConstant(module, "version", TW_VERSION) < 0)
        return -1;
    PyObject *error = PyErr_NewExceptionWithDoc(
        "tilewright.Error", "A bad spec, a bad argument or a failed run.", PyExc_ValueError, NULL);
    int result = error ? PyObject_SetAttrString(module, "Error", error) : -1;
    Py_XDECREF(error);
    return result;
}

PyMODINIT_FUNC PyInit__core(void) /* NOLINT(bugprone-reserved-identifier): Python picks the name */
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tilewright._core",
                                     .m_size = -1, .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && fill_module(module) < 0)
        Py_CLEAR(module);
    return module;
}
