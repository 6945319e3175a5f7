from fitproof.evaluation.harm import LEAD_MARGIN as LEAD_MARGIN
from fitproof.evaluation.harm import RISK as RISK
from fitproof.evaluation.harm import Difference as Difference
from fitproof.evaluation.harm import gap_from_constant as gap_from_constant
from fitproof.evaluation.harm import judge_guards as judge_guards
from fitproof.evaluation.harm import with_class_shares as with_class_shares
