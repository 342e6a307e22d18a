"""Array code that is written once, for models in numpy and for models compiled with numba.

It closes over users' functions, so numba cannot keep it on disk, and it must compile quickly.
"""

from typing import Any, cast

import numba
from numba.core.typing.templates import AbstractTemplate, infer_global

from smc_localization.base.kernels import Function

# `_nrt` is named because a callee would otherwise inherit it.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": True}


def compiled(function: Function) -> Function:
    """Return the compiled form of an `either` function, for Python to call."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def either(function: Function) -> Function:
    """Let compiled code call a function, which Python still runs as it is.

    It is called by its symbol. numba's own way links each callee into each caller and optimises
    it again there, which takes several times as long for a chain of them.
    """
    dispatcher = numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)

    class Call(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[Any, ...], _: object) -> Any:
            kinds = tuple(map(numba.types.unliteral, arguments))
            dispatcher.compile(kinds)
            return dispatcher.overloads[kinds].signature

    @numba.extending.lower_builtin(function, numba.types.VarArg(numba.types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = dispatcher.overloads[signature.args]
        result.library.get_pointer_to_function(result.fndesc.mangled_name)  # makes its code
        return context.call_internal(builder, result.fndesc, signature, arguments)

    infer_global(function, numba.types.Function(Call))
    return function
