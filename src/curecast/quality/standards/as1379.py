"""AS 1379, project assessment: any three consecutive results average f'c, none under 85%."""

from curecast.quality.standards.base import Standard


class As1379(Standard):
    key, name = "as1379", "AS 1379"
