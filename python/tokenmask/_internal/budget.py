"""Token budgets as other packages count them."""

from ..errors import BudgetError, InvalidArgumentError
from ..matcher import Matcher


def finish_within(matcher: Matcher, max_tokens: int) -> None:
    """A matcher's budget doesn't count the end token, and `max_tokens` does."""
    try:
        matcher.set_budget(max_tokens - 1)
    except (BudgetError, InvalidArgumentError):
        needed = len(matcher.ending()) + 1
        message = f"the shortest output found takes {needed} tokens, but the limit is {max_tokens}"
        raise BudgetError(message, hint=f"allow at least {needed} tokens") from None
