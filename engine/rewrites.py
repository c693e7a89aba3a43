"""Small changes to the compiler's copies of functions, so that Numba does what Python would."""

from typing import Any

from numba.core import ir
from numba.core.rewrites import Rewrite, register_rewrite


def mark(function: Any, has_views: bool) -> None:
    """Let the rewrites apply to a function. They leave all other code alone."""
    function.has_views = has_views


@register_rewrite("before-inference")
class _CallSetters(Rewrite):
    """Turn ``view.x = value`` into a call of ``view."x="``, or Numba would cast it to x's type."""

    def match(self, function: Any, block: Any, *_: Any) -> bool:
        self.block, ours = block, getattr(function.func_id.func, "has_views", False)
        return ours and any(block.find_insts(ir.SetAttr))

    def apply(self) -> Any:
        block = self.block
        for old in list(block.find_insts(ir.SetAttr)):
            setter, unused = (block.scope.make_temp(old.loc) for _ in range(2))
            found = ir.Assign(ir.Expr.getattr(old.target, f"{old.attr}=", old.loc), setter, old.loc)
            call = ir.Assign(ir.Expr.call(setter, [old.value], (), old.loc), unused, old.loc)
            place = next(k for k, statement in enumerate(block.body) if statement is old)
            block.body[place : place + 1] = found, call
        return block


@register_rewrite("before-inference")
class _CountFromZero(Rewrite):
    """Turn ``rng.integers(n)`` into ``rng.integers(0, n)``, the only form that Numba knows."""

    def match(self, function: Any, block: Any, *_: Any) -> bool:
        ours = hasattr(function.func_id.func, "has_views")
        self.block, self.found = block, []
        for call in block.find_exprs("call") if ours else ():
            if len(call.args) == 1 and "high" not in dict(call.kws):
                sources = function._definitions[call.func.name]
                if any(getattr(source, "attr", None) == "integers" for source in sources):
                    self.found.append(call)
        return bool(self.found)

    def apply(self) -> Any:
        loc = self.block.loc
        zero = self.block.scope.make_temp(loc)
        self.block.prepend(ir.Assign(ir.Const(0, loc), zero, loc))
        for call in self.found:
            call.args = [zero, *call.args]
        return self.block
