"""From a module of Numba functions to machine code that can do without Numba. Importing this loads Numba."""

import importlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, cast, get_type_hints

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import register_jitable

from sumsq.messages import Message
from sumsq.native import machine
from sumsq.native.signatures import Array, Function, Lanes, Signature
from sumsq.native.store import Build

OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
TYPES = {"int": types.int64, "float": types.float64, "bool": types.boolean, "None": types.none}
I32, I64, F64 = ir.IntType(32), ir.IntType(64), ir.DoubleType()
# What LLVM may call of its own accord, for want of an instruction or to probe a large frame on Windows.
RUNTIME = "bzero memcpy memmove memset fma fmin fmax rint floor ceil trunc sqrt exp log pow __chkstk"


def inner(function: Function) -> Function:
    """Mark a function as a step that entries may call."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def array_fields(builder: Any, address: Any) -> list[Any]:
    """The addresses of the data, the shape and the strides of the NumPy array whose `id` is given.

    They are words 0, 2 and 3 after the object's header, where NumPy's C interface fixes them.
    """
    words = builder.inttoptr(builder.add(address, I64(object.__basicsize__)), I64.as_pointer())
    return [builder.load(builder.gep(words, [I64(i)])) for i in (0, 2, 3)]


def unboxed(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Emit code that turns an argument, as `signatures.bind` passes it, into what Numba's code expects."""
    if kind == types.boolean:
        return builder.icmp_signed("!=", value, I64(0))
    if not isinstance(kind, types.Array):
        return value
    data, *others = array_fields(builder, value)
    shape, strides = (
        [
            builder.load(builder.gep(builder.inttoptr(at, I64.as_pointer()), [I64(i)]))
            for i in range(kind.ndim)
        ]
        for at in others
    )
    array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    data = builder.inttoptr(data, item.as_pointer())
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=context.get_abi_sizeof(item), meminfo=None
    )
    return array._getvalue()


def numba_type(kind: str | Array) -> Any:
    if isinstance(kind, str):
        return TYPES[kind]
    return types.Array(numba.from_dtype(np.dtype(kind.dtype)), kind.ndim, "A" if kind.strided else "C")


def translate(function: Callable[..., Any], lanes: int) -> tuple[Signature, Any]:
    """Compile an entry.

    Returns its signature, and LLVM's code behind a C function that says whether it raised.
    """
    hints = get_type_hints(function, include_extras=True)
    result = hints.pop("return").__name__.removesuffix("Type")
    parameters = {
        name: hint.__name__ if hint in (int, float, bool) else hint.__metadata__[0]
        for name, hint in hints.items()
        if hint != Lanes
    }
    signature = Signature(result, parameters)
    kinds = [numba_type(kind) for kind in parameters.values()]
    filled = [types.UniTuple(types.int64, lanes) for hint in hints.values() if hint == Lanes]
    (compiled,) = numba.njit(TYPES[result](*kinds, *filled), **OPTIONS)(function).overloads.values()
    if compiled.library.has_dynamic_globals:
        raise TypeError(f"{function.__name__} holds an address that is good in this process alone")

    context = compiled.target_context
    module, stored = context.create_module("entry"), context.get_data_type(TYPES[result])
    passed = [F64 if kind == types.float64 else I64 for kind in kinds]
    outer = ir.Function(
        module, ir.FunctionType(I32, [stored.as_pointer(), *passed]), f"entry_{function.__name__}"
    )
    builder = ir.IRBuilder(outer.append_basic_block())
    values = [unboxed(context, builder, *argument) for argument in zip(kinds, outer.args[1:], strict=True)]
    values += [cgutils.get_null_value(context.get_value_type(tuple_type)) for tuple_type in filled]
    callee = context.declare_function(module, compiled.fndesc)
    status, value = context.call_conv.call_function(builder, callee, TYPES[result], [*kinds, *filled], values)
    if result != "None":
        context.pack_value(builder, TYPES[result], value, outer.args[0])
    builder.ret(builder.zext(status.is_error, I32))
    code = llvm.parse_assembly(str(module))
    code.link_in(llvm.parse_assembly(compiled.library.get_llvm_str()))
    return signature, code


@cache
def announce() -> None:
    """Explain the wait, once, to someone who is watching."""
    with suppress(OSError, ValueError):
        if sys.stderr and sys.stderr.isatty():
            print(Message("native.compiling"), file=sys.stderr, flush=True)


def build(name: str, lanes: int) -> tuple[Build, Any]:
    """Compile the entries of a module: what to keep for later processes, and an engine for this one."""
    if numba.config.DISABLE_JIT:
        raise RuntimeError("NUMBA_DISABLE_JIT is set")
    announce()
    functions = [
        member for member in vars(importlib.import_module(name)).values() if hasattr(member, "is_entry")
    ]
    translated = {function.__name__: translate(function, lanes) for function in functions}
    module, *others = (code for _, code in translated.values())
    for other in others:
        module.link_in(other)
    module.verify()
    outside = [
        symbol.name for symbol in (*module.functions, *module.global_variables) if symbol.is_declaration
    ]
    engine, code = machine.generate(module)
    needs = [symbol for symbol in {*outside, *RUNTIME.split()} if symbol.encode() + b"\0" in code]
    return Build(
        {name: signature for name, (signature, _) in translated.items()}, sorted(needs), code
    ), engine
