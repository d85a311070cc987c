"""The help for ``ImportOptions``, apart from it so that ``--help`` need not load the importer."""

IMPORT_HELP = {
    "timezone": "The zone of times that state none: Europe/Berlin, +05:30. Default: UTC.",
    "date_format": "day-first, month-first, epoch, excel, or a pattern such as '%d/%m/%Y %H:%M'.",
    "repeated_hour": "first or second: which is meant in the hour when clocks go back.",
    "feed": "Put every row in this one feed.",
    "feed_column": "The column that names the feed.",
    "time_column": "The column with the time of publication.",
    "id_column": "The column with the post's id; 'none' derives ids from time and text.",
    "text_column": "The column with the post's text.",
    "encoding": "Such as cp1252. Default: recognise it.",
}
