"""Known measurement errors as weights: the true inverse variances, so that V = (X'WX)⁻¹, unscaled."""

from typing import Any, NamedTuple

import numpy as np

from sumsq.formula import Design, spelled
from sumsq.formula.syntax import Node, written
from sumsq.messages import SumsqError, check_choice, listed, quoted
from sumsq.regression.options import Options
from sumsq.sources import Source

SCALES = ("original", "model")
ARITHMETIC = set("(*/^+-")  # the signs that mark an expression


class KnownErrors(NamedTuple):
    """The standard deviations that a call gives for its response."""

    sigma: Any  # standard deviations: a column, an expression, an array, or one for all
    scale: str | None  # whether they are those of the response's column, or of the response as it is written

    @classmethod
    def of(cls, options: Options) -> "KnownErrors | None":
        """The known errors that a call gives, if any."""
        if options.sigma is None:
            if options.sigma_scale is not None:
                raise SumsqError.of("inference.scale_without_sigma")
            return None
        if options.sigma_scale is not None:
            check_choice("sigma_scale", options.sigma_scale, SCALES)
        return cls(options.sigma, options.sigma_scale)

    def weights(self, source: Source | None = None) -> Any:
        """The weights 1/σ², as text or as an array.

        Given the table, a column of the very name beats an expression.
        """
        if isinstance(self.sigma, str):
            is_expression = set(self.sigma) & ARITHMETIC and not (source and source.find(self.sigma))
            return f"precision({self.sigma if is_expression else spelled(self.sigma)})"
        try:
            values = np.asarray(self.sigma, np.float64).ravel()
        except (TypeError, ValueError):
            raise SumsqError.of("options.numbers", name="sigma", value=quoted(str(self.sigma))) from None
        if (
            (values <= 0).any()
            or np.isinf(values).any()
            or (np.ndim(self.sigma) == 0 and np.isnan(values[0]))
        ):
            raise SumsqError.of("inference.sigma_values")
        if np.ndim(self.sigma) == 0:
            return f"1/{float(values[0])!r}^2"
        if hasattr(self.sigma, "to_frame") and hasattr(self.sigma, "iloc"):  # paired by its index, as it was
            return type(self.sigma)(1 / values**2, index=self.sigma.index)
        return 1 / values**2

    def on_model_scale(self, design: Design) -> str | None:
        """A design's weights, if the errors are those of a column that its response transforms.

        By the delta method, the error of f(y) is |f'(y)| times that of y.
        """
        responses = [response.node for response in design.responses] or [design.response]
        if all(node.bare.kind == "name" for node in responses):
            return None
        response, columns = quoted(design.response_name), list(design.numbers_in(*responses))
        if self.scale is None:
            raise SumsqError.of("inference.which_sigma_scale", response=response, columns=listed(columns))
        if self.scale == "model":
            return None
        if len(columns) != 1 or len(responses) > 1 or design.transforms.keys() & {design.response_name}:
            raise SumsqError.of("inference.sigma_of_several", response=response)
        weights = str(design.roles.weights)
        text = written(design.response, lambda name: spelled(design.bound[name].column))
        return f"{weights if design.roles.computed_weights else spelled(weights)}/steepness({text})^2"


def weights_shown(design: Design) -> str | None:
    """A design's weights for a reader: those that known errors s gave are 1/s^2."""
    weights = design.weighting
    if weights is None or not any(node.calls("precision", "steepness") for node in weights.walk()):
        return design.roles.weights
    sigma, *others = weights.children if weights.kind == "product" else (weights,)
    shown = f"1/{_factor(sigma.children[0])}^2" if sigma.calls("precision") else written(sigma, spelled)
    slopes = [f"/({written(node.children[0].children[0], spelled)})′^2" for node in others[-1:]]
    return shown + "".join([*(f"/{written(node, spelled)}" for node in others[:-1]), *slopes])


def _factor(node: Node) -> str:
    return written(node, spelled) if node.kind in ("name", "call") else f"({written(node, spelled)})"
