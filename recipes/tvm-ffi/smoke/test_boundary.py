"""Values, errors and calls cross between Python and the DLLs, in both directions."""

import threading

import tvm_ffi  # not tvm_ffi.testing, which imports pytest

echo = tvm_ffi.get_global_func("testing.echo")
apply = tvm_ffi.get_global_func("testing.apply")


def raised(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return error
    raise AssertionError("the exception was lost")


def test_cpp_computes():
    assert tvm_ffi.get_global_func("testing.add_one")(41) == 42


def test_values_make_the_round_trip():
    assert echo(2**62) == 2**62
    assert echo("héllo " * 20) == "héllo " * 20
    assert list(echo([1, 2.5, None])) == [1, 2.5, None]
    assert echo({"a": [1, 2]})["a"][1] == 2


def test_cpp_exception_reaches_python():
    error = raised(tvm_ffi.get_global_func("testing.test_raise_error"), "ValueError", "from C++")
    assert type(error) is ValueError
    assert "from C++" in str(error)


def test_cpp_calls_back():
    assert apply(lambda a, b: apply(lambda c: a * b + c, 2), 5, 8) == 42


def test_python_exception_passes_through_cpp():
    def fail():
        raise KeyError("from Python")

    error = raised(apply, fail)
    assert type(error) is KeyError
    assert "from Python" in str(error)


def test_threads_keep_their_own_errors():
    throw = tvm_ffi.get_global_func("testing.test_raise_error")
    seen = {}

    def work(name):
        seen[name] = {str(raised(throw, "ValueError", name)) for _ in range(50)}

    threads = [threading.Thread(target=work, args=(name,)) for name in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == {name: {name} for name in "abcd"}
