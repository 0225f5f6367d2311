"""The templates of the report and the live page, and the figures that they show."""
