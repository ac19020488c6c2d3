# Losses and penalties.

cdef extern from "loss.h" nogil:
    enum: HL_MULTINOMIAL

    ctypedef struct hl_loss:
        int family
        bint signed_targets
        double margin, smoothing, epsilon, lower, upper

    ctypedef struct hl_objective:
        hl_loss loss
        double l1, l2, intercept_cost
        bint fit_intercept, positive

    double loss_value(const hl_loss *, double y, double f)
    double loss_pull(const hl_loss *, double y, double f)
    double loss_implicit(const hl_loss *, double y, double f, double q)
    double loss_conjugate(const hl_loss *, double y, double a)

FAMILIES = ("quadratic", "logistic", "poisson", "multinomial", "crammer_singer")


cdef hl_loss to_loss(loss) except *:
    return hl_loss(
        FAMILIES.index(loss.family), loss.signed_targets, loss.margin, loss.smoothing,
        loss.epsilon, loss.lower, loss.upper,
    )


cdef hl_objective to_objective(objective) except *:
    return hl_objective(
        to_loss(objective.loss), objective.l1, objective.l2, objective.intercept_cost,
        objective.fit_intercept, objective.positive,
    )


def apply_loss(loss, str operation, y, f, double q, out):
    """Elementwise "value", "pull", "implicit" (which takes q) or "conjugate" (f is then a)."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_loss c = to_loss(loss)
    cdef int which = ("value", "pull", "implicit", "conjugate").index(operation)
    cdef double *results = pins.doubles(out, 0, WRITABLE)
    cdef int64_t i, count = pins.size
    cdef const double *targets = pins.doubles(y, count)
    cdef const double *scores = pins.doubles(f, count)
    with nogil:
        for i in range(count):
            if which == 0:
                results[i] = loss_value(&c, targets[i], scores[i])
            elif which == 1:
                results[i] = loss_pull(&c, targets[i], scores[i])
            elif which == 2:
                results[i] = loss_implicit(&c, targets[i], scores[i], q)
            else:
                results[i] = loss_conjugate(&c, targets[i], scores[i])
    return out
