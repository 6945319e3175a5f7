from fitproof.evaluation.comparison import comparison_evidence as comparison_evidence
from fitproof.evaluation.comparison import comparison_verdict as comparison_verdict
from fitproof.evaluation.comparison import comparisons as comparisons
from fitproof.evaluation.comparison import widened as widened
