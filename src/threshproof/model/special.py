"""What features of every kind share: their special values, and the aliases of their values."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from threshproof.core.axes import Axis, Domain
from threshproof.core.errors import InputError, listed
from threshproof.core.labels import Value, squeezed
from threshproof.core.numbers import Number


class HasSpecialValues(ABC):
    absent: tuple[Any, ...]
    aliases: Mapping[str, Value]
    axis: Axis

    @property
    @abstractmethod
    def special_codes(self) -> tuple[Number, ...]: ...

    @abstractmethod
    def code(self, value: Any) -> Number: ...

    @cached_property
    def ordinary(self) -> Domain:
        """The codes that are not special."""
        return self.axis.without(self.special_codes)

    @property
    def counted(self) -> Domain:
        """The codes that have weight in counts."""
        return self.axis.without(map(self.code, self.absent))

    @cached_property
    def by_spelling(self) -> dict[str, Any]:
        """The aliases under their forgiven spellings."""
        return {squeezed(text): value for text, value in self._spellings().items()}

    def _spellings(self) -> Mapping[str, Any]:
        return self.aliases

    def _check_absent(self) -> None:
        if not self.absent:
            return
        if odd := [value for value in self.absent if self.code(value) not in self.special_codes]:
            raise InputError(f"only special values can be absent, not {listed(odd)}")
        if not self.counted:
            raise InputError("all of its values are absent")
