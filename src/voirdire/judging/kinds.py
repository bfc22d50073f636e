"""What a kind of judge declares. `registry.py` lists the kinds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import pyarrow as pa

from voirdire.config.sweep import Prompts, Protocol, Task
from voirdire.judging.material import Material
from voirdire.judging.stage import ITEM_PLACEHOLDERS, Judge, JudgingStage, Setup, Templates
from voirdire.judging.template import Template
from voirdire.providers.call import Target
from voirdire.tables.schema import TableName


class JudgeKind(ABC):
    """One way of judging: what the judge is shown, how it is read, and the table that results."""

    name: ClassVar[Task]
    """The value of `rating` that selects it."""
    stage_name: ClassVar[str]
    """The name of its stage that is under audit."""
    placeholders: ClassVar[tuple[str, ...]]
    """The placeholders that show responses, which every prompt must have."""
    table: ClassVar[TableName]
    limits: ClassVar[str] = ""
    """What `plan` says that a sweep cannot give if this is its only kind."""

    @abstractmethod
    def templates(self, prompts: Prompts) -> Templates:
        """Return each protocol's template for the judges that have no prompt of their own."""

    @abstractmethod
    def judge(
        self, target: Target, protocol: Protocol, own: Setup, template: Template, custom: bool
    ) -> Judge:
        """Set up a judge and its reader. A `custom` judge has its own format for some kind."""

    @abstractmethod
    def stage(self, name: str, material: Material, judges: Sequence[Judge]) -> JudgingStage:
        """Plan the calls that have these judges rate all of the material."""

    @abstractmethod
    def rows(self, results: pa.Table) -> pa.Table:
        """Convert a stage's results to rows of `table`, each with its `status` and `call`.

        The call is its key in the call log, so that users can join the two.
        """

    def read_template(self, path: str | None, system: Template | None = None) -> Template | None:
        """Read a user's prompt, which must show whatever the system message does not."""
        required = [name for name in self.placeholders if not system or name not in system.names]
        known = (*self.placeholders, *ITEM_PLACEHOLDERS)
        return Template.read(path, required, known) if path else None
