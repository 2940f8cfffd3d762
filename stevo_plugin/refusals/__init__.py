"""Refusing runs that cannot be pooled, merged or gated. A refusal quotes findings in words."""
