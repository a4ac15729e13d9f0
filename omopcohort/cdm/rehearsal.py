"""A stand-in for a CDM that notes each statement and answers it with no rows."""

from collections.abc import Mapping

import pyarrow as pa

from omopcohort.cdm import ohdsi, templates
from omopcohort.cdm.catalogue import TABLES, quote
from omopcohort.cdm.connection import Cdm
from omopcohort.cdm.engines.base import Inputs
from omopcohort.cdm.engines.duckdb_engine import DuckDbEngine
from omopcohort.cdm.ohdsi import Parameter
from omopcohort.errors import UsageError, suggest


class Rehearsal(Cdm):
    """Extracting from this shows the SQL of an extraction without reading a patient's row.

    With a `site` in the same dialect, the statements are exactly the ones that it would be sent.
    Otherwise they name the tables of a complete CDM in `schema`.
    """

    is_rehearsal = True

    def __init__(
        self,
        dialect: str,
        site: Cdm | None = None,
        schema: str | None = None,
        vocabulary_schema: str | None = None,
    ) -> None:
        if dialect not in ohdsi.dialects():
            raise UsageError(f"'{dialect}' is not a dialect. {suggest(dialect, ohdsi.dialects())}")
        super().__init__(DuckDbEngine())
        self._target = dialect
        self._site = site
        self._schemas = {False: schema or "cdm", True: vocabulary_schema or schema or "cdm"}
        self._statements: dict[str, str] = {}

    def has_periods(self) -> bool:
        super().has_periods()
        return self._site is None or self._site.has_periods()

    def script(self) -> str:
        """Each distinct statement so far, under a comment that says what it returns."""
        return "\n".join(f"{comment}\n{sql};\n" for sql, comment in self._statements.items())

    def _fetch(self, template: str, parameters: Mapping[str, Parameter], sent: Inputs) -> pa.Table:
        if self._site and self._site.dialect == self._target:
            sql = self._site.statement(template, parameters, sent)
        else:
            sql = templates.compose(template, parameters, self._target)
            sql = templates.fill_in(sql, self._table_sql, lambda name: self._input_sql(name, sent))
        self._statements[sql] = templates.purpose(template)
        return super()._fetch(template, parameters, sent)

    def _table_sql(self, table: str) -> str:
        schema = self._schemas[TABLES[table].is_vocabulary]
        return f"{schema if schema.replace('.', '_').isidentifier() else quote(schema)}.{table}"

    def _input_sql(self, name: str, sent: Inputs) -> str:
        if self._target != "postgresql":
            return f"input_{name}"
        from omopcohort.cdm.engines.postgresql import unnested

        return unnested(name, sent[name])
