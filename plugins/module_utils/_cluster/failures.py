"""What the Kubernetes API's refusals mean."""

from __future__ import annotations

from .._diagnosis.finding import Failure, error


class ApiFailure(Failure):
    """`status` is 0 where no answer came."""

    def __init__(self, status: int, subject: str, detail: str, retry_after: float = 0) -> None:
        self.status, self.detail, self.retry_after = status, detail, retry_after
        self.is_forbidden = status == 403
        is_transient = status in (0, 410, 429) or status >= 500
        self.may_pass = is_transient and "CERTIFICATE_VERIFY_FAILED" not in detail
        # A healthy server answers 500 too: for a webhook that is down, or a pod that two budgets select.
        is_meant = status in (410, 429) or (status == 500 and (subject.endswith("/eviction") or "webhook" in detail))
        self.is_outage = self.may_pass and not is_meant
        if status in (401, 403):
            code, cause = "api-forbidden", "The Kubernetes API refused the request."
            remedy = "Use current credentials of a cluster administrator, and read the refusal above."
        elif is_transient and "webhook" not in detail:
            code, cause = "api-unreachable", "The Kubernetes API gave no usable answer."
            remedy = "Check the kubeconfig's address and CA. Behind a bastion, set gpuready_cluster_delegate."
        else:
            code, cause, remedy = "api-rejected", "The Kubernetes API rejected the request.", "Correct what it names."
        super().__init__(error(code, subject, cause=cause, remedy=remedy, evidence=[detail]))
