from warehouse.exports import Export
from warehouse.phrases.lookup import matches
from warehouse.phrases.sites import all_sites, site_named

EXPORT = Export(
    description="One row per page of a site and glossary entry that it contains.",
    subject="site",
    columns=("url", "phrase", "explanation"),
    names=lambda connection: [site.name for site in all_sites(connection)],
    rows=lambda connection, name: matches(site_named(connection, name)),
)
