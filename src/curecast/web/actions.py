"""The former home of these writes."""

from curecast.web.entries import add, add_batch, correct_batch, correct_specimen, judge_by, measure

__all__ = ["add", "add_batch", "correct_batch", "correct_specimen", "judge_by", "measure"]
