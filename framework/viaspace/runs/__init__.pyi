from .folder import RunFolder as RunFolder
from .folder import fresh_path as fresh_path
from .result import Result as Result
from .spreadsheets import csv_text as csv_text
