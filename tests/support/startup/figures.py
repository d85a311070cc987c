"""Lets the reports of all datasets share equal figures, as the studies of one dataset do."""

from nextpoll.reports.page import Report


def share_among_reports():
    render, known = Report.files, {}

    def files(self, drawn=None):
        rendered = render(self, known)
        if drawn is not None:
            drawn.update(known)
        return rendered

    Report.files = files
