from fitproof.evaluation.checks.rules import Trend as Trend
from fitproof.evaluation.checks.rules import check_trends as check_trends
