"""Turns text and column types into a frozen `Design`, and batches into its variables. No code is ever run."""

from sumsq.formula.binding import bind, design_for, reweighted, taught
from sumsq.formula.design import Column, Design, Learned, Roles, Variable, form
from sumsq.formula.linear import Relation, relations
from sumsq.formula.quoting import names_in
from sumsq.formula.reader import ModelFrame, Reader
from sumsq.formula.syntax import spelled
from sumsq.formula.term_names import same_name
from sumsq.formula.terms import MAX_TERMS, Piece, Term

__all__ = [
    "MAX_TERMS",
    "Column",
    "Design",
    "Learned",
    "ModelFrame",
    "Piece",
    "Reader",
    "Relation",
    "Roles",
    "Term",
    "Variable",
    "bind",
    "design_for",
    "form",
    "names_in",
    "relations",
    "reweighted",
    "same_name",
    "spelled",
    "taught",
]
