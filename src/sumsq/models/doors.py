"""The ways from a model into `present`. Each imports on use: the one exemption from the import rule."""

from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from sumsq.models.model import Model


class Doors:
    @property
    def _model(self) -> "Model":
        return cast("Model", self)

    def summary(self, level: float = 0.95) -> str:
        """The equation, the table of terms, the error measures and the notes, in 80 columns."""
        from sumsq.present.summary import text

        return text(self._model, level)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from sumsq.present.summary import html

        return html(self._model)
