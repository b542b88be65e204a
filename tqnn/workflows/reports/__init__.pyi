from ._analysis import analysis_report as analysis_report
from ._class_report import class_report as class_report
from ._page import Page as Page
from ._study_report import study_report as study_report
from ._training_report import training_report as training_report
