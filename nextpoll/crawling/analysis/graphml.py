"""The link graph as GraphML, for Gephi, Cytoscape and NetworkX."""

from collections.abc import Iterator
from xml.sax.saxutils import escape, quoteattr

import polars as pl

from nextpoll.post_text import fit_for_xml


def graphml_lines(nodes: pl.DataFrame, edges: pl.DataFrame) -> Iterator[str]:
    """Write the graph as GraphML, with each column of ``nodes`` but ``number``."""
    columns = nodes.drop("number")
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for key, (name, dtype) in enumerate(columns.schema.items()):
        kind = "long" if dtype.is_integer() else "double" if dtype.is_float() else "string"
        quoted = quoteattr(fit_for_xml(name))
        yield f'<key id="d{key}" for="node" attr.name={quoted} attr.type="{kind}"/>\n'
    yield '<graph edgedefault="directed">\n'
    for number, values in zip(nodes["number"], columns.iter_rows(), strict=True):
        data = "".join(
            f'<data key="d{key}">{escape(fit_for_xml(str(value)))}</data>'
            for key, value in enumerate(values)
            if value is not None
        )
        yield f'<node id="n{number}">{data}</node>\n'
    for source, target in edges.select("source", "target").iter_rows():
        yield f'<edge source="n{source}" target="n{target}"/>\n'
    yield "</graph>\n</graphml>\n"
