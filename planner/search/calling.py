"""Cheap calls between compiled functions that share a large state.

Numba passes a tuple of arrays as seven words an array, on every call, and compiles a function
again for each mix of integer types. A `Reference` is one pointer, and a `routine` is compiled once,
into the `hot` function that calls it.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, models, register_model

from planner.core.kernels import inner

Function = TypeVar("Function", bound=Callable[..., Any])


class Reference(types.Type):
    """Points at a named tuple and reads like it."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target.instance_class.__name__})")

    @property
    def key(self) -> Any:
        return self.target


@register_model(Reference)
class _Pointer(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.target).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:  # type: ignore[override]
        field = reference.target[reference.target.fields.index(name)]
        return Reference(field) if isinstance(field, types.BaseNamedTuple) else field


@lower_getattr_generic(Reference)
def _read_field(context: Any, builder: Any, reference: Reference, pointer: Any, name: str) -> Any:
    position = reference.target.fields.index(name)
    address = cgutils.gep_inbounds(builder, pointer, 0, position)
    return address if isinstance(reference.target[position], types.BaseNamedTuple) else builder.load(address)


def _by_reference(typing_context: Any, target: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return Reference(target)(target), build


# Valid until the calling function returns. It counts no references, so use it in `hot` code only.
by_reference = cast(Callable[[Any], Any], intrinsic(_by_reference))


class _LinkOnlyLibrary(JITCodeLibrary):
    """Left to the `hot` entry point to optimise and assemble, which numba would do anew at each level of calls."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LinkOnlyCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        # With no machine code to name it by, any unique key serves.
        result = super().compile_extra(function)._replace(entry_point=object())
        result.target_context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


class _Routine(CPUDispatcher):
    def add_overload(self, result: Any) -> None:
        self.overloads[tuple(result.signature.args)] = result

    def get_call_template(self, args: Any, kws: Any) -> Any:
        widened = (types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind) for kind in args)
        return super().get_call_template(tuple(widened), kws)


def routine(function: Function) -> Function:
    """Like `inner`, with every integer argument passed as an int64. It must not call itself."""
    options = inner(function).targetoptions
    return cast(Function, _Routine(function, targetoptions=options, pipeline_class=_LinkOnlyCompiler))
