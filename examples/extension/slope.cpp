#include <Python.h>
#include <torch/autograd.h>
#include <torch/types.h>

// The derivative of x * sin(x), by autograd.
static PyObject* at_point(PyObject*, PyObject* number) {
  const double value = PyFloat_AsDouble(number);
  if (PyErr_Occurred()) {
    return nullptr;
  }
  auto x = torch::tensor(value, torch::dtype(torch::kDouble).requires_grad(true));
  (x * x.sin()).backward();
  return PyFloat_FromDouble(x.grad().item<double>());
}

static PyMethodDef methods[] = {{"at", at_point, METH_O, "d/dx of x sin x"}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_slope", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__slope() {
  return PyModule_Create(&module);
}
