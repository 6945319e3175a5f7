from fitproof.evaluation.verdict import evaluation_verdict as evaluation_verdict
from fitproof.evaluation.verdict import main_numbers as main_numbers
