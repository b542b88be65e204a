from ._analyze import analyze as analyze
from ._classify import classify as classify
from ._output import written_pages as written_pages
from ._train import train as train
