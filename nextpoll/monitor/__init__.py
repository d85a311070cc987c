"""The monitor's logic: savings, charts, differences, and what sets off an alert."""
