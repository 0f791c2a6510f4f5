"""The contract suite: the rules that every plugin must obey, as checks that run anywhere.

def test_contract():
    recfw.testing.check_plugin("fresh")
"""

from recfw.testing.contracts import check_plugin, contract_failures
from recfw.testing.subject import BrokenContract

__all__ = ["BrokenContract", "check_plugin", "contract_failures"]
