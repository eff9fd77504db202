# Writes likelihoods.json: coxph, polr, lmer, clogit and leave-one-out instruments on a simulated table and on
# resamples of it. Run from this folder, with bootfit's environment in .venv.
suppressMessages({library(survival); library(MASS); library(lme4); library(AER)})
set.seed(1)
path <- file.path("..", "data", "designs", "patients.csv")

sizes <- c(1, 2, rep(c(5, 7, 8, 10), 5), 7)
n <- sum(sizes)
d <- data.frame(id = sample(rep(seq_along(sizes), sizes)), x = round(rnorm(n, 2), 2), z = round(rnorm(n), 2), arm = rbinom(n, 1, 0.5),
                g = sample(c("a", "b", "c"), n, TRUE), site = sample(3, n, TRUE), o = round(runif(n, 0, 0.8), 2),
                w = round(runif(n, 0.4, 3), 1), n = sample(3, n, TRUE), judge = sample(12, n, TRUE))
of_id <- function(values) values[d$id]
d$copies <- of_id(sample(3, length(sizes), TRUE))
d$ward <- (d$id + 1) %/% 2
eta <- with(d, 0.5 * (x - 2) - 0.6 * arm + 0.4 * (g == "b") + 0.3 * z)
exact <- rexp(n, exp(eta) * d$site / 20)
end <- runif(n, 5, 40)
d$days <- round(pmin(exact, end) * 30, 3)
d$time <- ceiling(pmin(exact, end))
d$event <- as.numeric(exact < end)
d$start <- floor(d$time * runif(n) * rbinom(n, 1, 0.6))
d$grade <- findInterval(1.5 * eta + rlogis(n), c(-1.5, 0, 1.2)) + 1
d$label <- c("low", "medium", "high", "top")[d$grade]
d$inner <- replace(d$grade, 7, 2.5)
d$outer <- replace(d$grade, 7, 5)
d$y <- round(3 + eta + of_id(rnorm(length(sizes))) + of_id(rnorm(length(sizes), sd = 0.7)) * d$z + rnorm(n), 3)
noise <- rnorm(n)
d$flat <- round(eta + noise - 0.5 * ave(noise, d$id), 3)
d$faint <- round(eta + noise + of_id(rnorm(length(sizes), sd = 0.2)), 3)
d$case <- rbinom(n, 1, plogis(1.5 * eta + of_id(rnorm(length(sizes)))))
d$dose <- round(rnorm(12)[d$judge] + 0.5 * d$x + noise, 3)
d$outcome <- round(0.5 * d$dose + d$x + noise + rnorm(n), 3)
write.csv(d, path, row.names = FALSE, quote = FALSE)

# Each fitter takes a formula and rows whose weights are `own`.
cox <- function(formula, rows) {
  environment(formula) <- environment()
  coxph(formula, rows, weights = own, robust = FALSE, model = TRUE, control = coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 100))
}
ordinal <- function(formula, rows) {
  formula <- update(formula, factor(.) ~ .)
  environment(formula) <- environment()
  rough <- suppressWarnings(polr(formula, rows, weights = own))
  start <- c(coef(rough), rough$zeta)
  polr(formula, rows, weights = own, start = start, Hess = TRUE, control = list(reltol = 0, maxit = 5000, ndeps = rep(1e-5, length(start))))
}
# A group's weight is its number of copies, and each copy is a new group.
copied <- function(rows) transform(rows[rep(seq_len(nrow(rows)), rows$own), ], id = paste(id, sequence(rows$own)))
mixed <- function(formula, rows) suppressMessages(lmer(formula, copied(rows), control = lmerControl("bobyqa", optCtrl = list(rhoend = 1e-12))))
conditional <- function(formula, rows) {
  terms <- sub("| id", "+ strata(id)", deparse1(formula), fixed = TRUE)
  clogit(as.formula(terms), copied(rows), method = "exact", control = coxph.control(eps = 1e-13, toler.chol = 1e-14))
}
components <- function(fit) {
  found <- as.data.frame(VarCorr(fit))
  names <- with(found, ifelse(is.na(var1), "sd__Observation", ifelse(is.na(var2), paste0("sd__", var1), paste0("cor__", var1, ".", var2))))
  c(setNames(found$sdcor, names), if (identical(names, c("sd__(Intercept)", "sd__Observation"))) c(icc = found$vcov[1] / sum(found$vcov)))
}
estimates <- function(fit) if (isS4(fit)) c(fixef(fit), components(fit)) else c(coef(fit), fit$zeta)
rows_for <- function(fields, drawn = 1) {
  rows <- transform(d, own = drawn * if (is.null(fields$weights)) 1 else d[[fields$weights]])
  if (!is.null(fields$counts)) rows <- rows[rep(seq_len(n), d[[fields$counts]]), ]
  rows[rows$own > 0, ]
}
fitted_as <- function(fitter, formula, ...) {
  fit <- fitter(formula, rows_for(list(...)))
  list(fields = list(formula = deparse1(formula), ...), estimates = as.list(estimates(fit)),
       errors = as.list(sqrt(diag(as.matrix(vcov(fit))))), log_lik = c(logLik(fit)), aic = AIC(fit))
}
fits <- list(
  cox = fitted_as(cox, Surv(days, event) ~ x + arm),
  cox_ties = fitted_as(cox, Surv(time, event) ~ x * arm + g),
  cox_weights = fitted_as(cox, Surv(time, event) ~ x + arm, weights = "w"),
  cox_counts = fitted_as(cox, Surv(time, event) ~ x + arm, counts = "n"),
  cox_strata = fitted_as(cox, Surv(time, event) ~ x + g + strata(site)),
  cox_two_strata = fitted_as(cox, Surv(time, event) ~ x + strata(site, arm)),
  cox_offset = fitted_as(cox, Surv(time, event) ~ x + offset(o)),
  cox_start_stop = fitted_as(cox, Surv(start, time, event) ~ x + arm),
  cox_all_at_once = fitted_as(cox, Surv(start, time, event) ~ x + g + offset(o) + strata(site), weights = "w"),
  ordinal = fitted_as(ordinal, grade ~ x * arm + g, model = "ordinal"),
  ordinal_weights = fitted_as(ordinal, grade ~ x + arm, model = "ordinal", weights = "w"),
  ordinal_counts = fitted_as(ordinal, grade ~ x + arm, model = "ordinal", counts = "n"),
  ordinal_offset = fitted_as(ordinal, grade ~ x + offset(o), model = "ordinal"),
  ordinal_labels = fitted_as(ordinal, factor(label, levels = c("low", "medium", "high", "top")) ~ x, model = "ordinal"),
  mixed = fitted_as(mixed, y ~ x + g + (1 | id)),
  mixed_slopes = fitted_as(mixed, y ~ x + z + (1 + z | id)),
  mixed_uncorrelated = fitted_as(mixed, y ~ x + z + (1 | id) + (0 + z | id)),
  mixed_offset = fitted_as(mixed, y ~ x + offset(o) + (1 | id)),
  mixed_counts = fitted_as(mixed, y ~ x + (1 | id), counts = "n"),
  mixed_boundary = fitted_as(mixed, flat ~ x + (1 | id)),
  conditional = fitted_as(conditional, case ~ x + g | id, model = "logistic"),
  conditional_offset = fitted_as(conditional, case ~ x + offset(o) | id, model = "logistic"),
  conditional_counts = fitted_as(conditional, case ~ x + arm | id, model = "logistic", counts = "n"),
  conditional_weights = fitted_as(conditional, case ~ x + arm | id, model = "logistic", weights = "copies"))
stopifnot(fits$mixed_boundary$estimates$icc < 1e-12)

# lmer has no weights for groups, so this is REML for random intercepts by hand. The weights have a mean of 1.
weighted_reml <- function(rows) {
  groups <- split(transform(rows, own = own / mean(own)), rows$id)
  at <- function(ratio) {
    total <- function(f) Reduce(`+`, lapply(groups, function(r) r$own[1] * f(cbind(1, r$x, r$y), diag(nrow(r)) + ratio)))
    cross <- total(function(c, v) crossprod(c, solve(v, c)))
    slopes <- solve(cross[1:2, 1:2], cross[1:2, 3])
    variance <- (cross[3, 3] - sum(slopes * cross[1:2, 3])) / (nrow(rows) - 2)
    list(deviance = total(function(c, v) log(det(v))) + log(det(cross[1:2, 1:2])) + (nrow(rows) - 2) * log(variance),
         estimates = c(slopes, sqrt(variance * c(ratio, 1)), ratio / (1 + ratio)))
  }
  at(optimize(function(ratio) at(ratio)$deviance, c(0, 20), tol = 1e-10)$minimum)$estimates
}
stopifnot(all.equal(weighted_reml(rows_for(NULL)), unname(estimates(mixed(y ~ x + (1 | id), rows_for(NULL)))), 1e-6))

# Each of these gives a column for each arm.
curves <- function(fit, rows, until, integrated) sapply(0:1, function(value) {
  all <- survfit(fit, transform(rows, arm = value), se.fit = FALSE)
  weighted.mean(sapply(seq_len(nrow(rows)), function(i) {
    curve <- all[i]
    heights <- c(1, curve$surv[curve$time <= until])
    if (integrated) sum(heights * diff(c(0, curve$time[curve$time <= until], until))) else tail(heights, 1)
  }), rows$own)
})
chances <- function(fit, rows) sapply(0:1, function(value) colSums(predict(fit, transform(rows, arm = value), "probs") * rows$own) / sum(rows$own))
cox_effects <- function(fit, rows) {
  survival <- curves(fit, rows, 8, FALSE)
  c(diff(survival), survival[2] / survival[1], survival, diff(curves(fit, rows, 10.5, TRUE)))
}
ordinal_effects <- function(fit, rows) unname(c(chances(fit, rows) %*% c(-1, 1)))
effects_as <- function(fitter, effects, formula, ...) {
  rows <- rows_for(list(...))
  list(fields = list(formula = deparse1(formula), ...), effects = effects(fitter(formula, rows), rows))
}
effects <- list(
  cox = effects_as(cox, cox_effects, Surv(time, event) ~ x * arm + g),
  cox_strata = effects_as(cox, cox_effects, Surv(time, event) ~ x + arm + strata(site)),
  cox_weights = effects_as(cox, cox_effects, Surv(time, event) ~ x + arm, weights = "w"),
  cox_counts = effects_as(cox, cox_effects, Surv(time, event) ~ x + arm, counts = "n"),
  ordinal = effects_as(ordinal, ordinal_effects, grade ~ x * arm + g, model = "ordinal"),
  ordinal_weights = effects_as(ordinal, ordinal_effects, grade ~ x + arm, model = "ordinal", weights = "w"))

# The fit has the propensity's weights, and the average has none.
treated <- fitted(glm(arm ~ x + z, binomial, d, control = list(epsilon = 1e-14)))
balanced <- transform(d, own = 1 / ifelse(arm == 1, treated, 1 - treated))
propensity <- unname(coef(cox(Surv(time, event) ~ arm, balanced)))

new <- data.frame(x = c(1, 3.5), arm = c(0, 1), g = c("a", "c"), time = c(4, 12.5))
plain <- rows_for(NULL)
hazards <- cox(Surv(time, event) ~ x + arm + g, plain)
predictions <- list(
  rows = new, hazard_ratio = unname(predict(hazards, new, "risk", reference = "sample")),
  stratified = unname(predict(cox(Surv(time, event) ~ x + arm + g + strata(site), plain), transform(new, site = 1), "risk", reference = "sample")),
  survival = sapply(1:2, function(i) summary(survfit(hazards, new[i, ]), new$time[i])$surv),
  ordinal = c(t(predict(ordinal(grade ~ x + arm + g, plain), new, "probs"))),
  mixed = unname(predict(mixed(y ~ x + arm + g + (1 | id), plain), new, re.form = NA)))

# The instrument is built once, on all the rows, and a resample reuses it.
left_out <- function(own) {
  within <- function(values) residuals(lm(values ~ d$x, weights = own))
  dose <- within(d$dose)
  judges <- within(model.matrix(~factor(judge), d)[, -1])
  sapply(seq_len(n), function(i) sum(judges[i, ] * coef(lm(dose[-i] ~ 0 + judges[-i, ], weights = own[-i]))))
}
instrumented <- function(own, drawn = 1) {
  rows <- transform(d, instrument = left_out(own), own = own * drawn)
  ivreg(outcome ~ x + dose | x + instrument, data = rows[rows$own > 0, ], weights = own)
}
instruments <- lapply(list(plain = rep(1, n), weights = d$w), function(own) {
  fit <- instrumented(own)
  list(estimates = as.list(coef(fit)), errors = as.list(sqrt(diag(vcov(fit)))))
})

draw <- function(count, ...) {
  fields <- shQuote(jsonlite::toJSON(list(...), auto_unbox = TRUE))
  python <- file.path("..", "..", ".venv", "bin", "python")
  # R's library path can lead Python to another version's library.
  jsonlite::fromJSON(system2(python, c("multipliers.py", path, count, fields), stdout = TRUE, env = "LD_LIBRARY_PATH="))
}
# The conditional logit draws only the sets that have both outcomes.
draws <- list(rows = draw(4, scheme = "pairs"), id = draw(6, cluster = "id"), ward = draw(2, cluster = "ward"),
              smooth = draw(2, scheme = "bayesian"), sets = draw(3, formula = "case ~ x | id", model = "logistic"))
replayed <- function(drawn, fitter, formula, ..., effects = NULL) {
  refits <- apply(draws[[drawn]], 1, function(multipliers) {
    rows <- rows_for(list(...), multipliers)
    fit <- fitter(formula, rows)
    Filter(length, list(estimates = as.list(estimates(fit)), effects = if (!is.null(effects)) effects(fit, rows)))
  })
  list(fields = list(formula = deparse1(formula), ...), drawn = drawn, refits = refits)
}
replays <- list(
  cox = replayed("rows", cox, Surv(time, event) ~ x + arm + g, effects = cox_effects),
  cox_bayesian = replayed("smooth", cox, Surv(time, event) ~ x + arm, scheme = "bayesian", effects = cox_effects),
  cox_strata = replayed("id", cox, Surv(time, event) ~ x + arm + strata(site), cluster = "id", weights = "w", effects = cox_effects),
  cox_start_stop = replayed("id", cox, Surv(start, time, event) ~ x + offset(o), cluster = "id"),
  ordinal = replayed("rows", ordinal, grade ~ x + arm + g, model = "ordinal", effects = ordinal_effects),
  ordinal_clusters = replayed("id", ordinal, grade ~ x + arm, model = "ordinal", cluster = "id", weights = "w", effects = ordinal_effects),
  mixed = replayed("id", mixed, y ~ x + z + (1 + z | id)),
  mixed_uncorrelated = replayed("id", mixed, y ~ x + z + (1 | id) + (0 + z | id)),
  mixed_wider_clusters = replayed("ward", mixed, y ~ x + (1 | id), cluster = "ward"),
  mixed_near_the_boundary = replayed("id", mixed, faint ~ x + (1 | id)),
  mixed_from_the_boundary = replayed("id", mixed, flat ~ x + (1 | id)),
  conditional = replayed("sets", conditional, case ~ x + g | id, model = "logistic"),
  instruments = replayed("rows", function(formula, rows) instrumented(rep(1, n), replace(numeric(n), as.integer(rownames(rows)), rows$own)),
                         outcome ~ x | dose ~ factor(judge), bias_correction = "leave_one_out"))
on_boundary <- sapply(replays$mixed_near_the_boundary$refits, function(refit) refit$estimates$icc < 1e-12)
stopifnot(any(on_boundary), !all(on_boundary))
# Row 7 alone has a level of `inner`, and of `outer`.
stopifnot(any(draws$rows[, 7] == 0), any(draws$rows[, 7] > 0))
lacking <- list(inner = replayed("rows", ordinal, inner ~ x + arm, model = "ordinal", effects = ordinal_effects),
                outer = replayed("rows", ordinal, outer ~ x + arm, model = "ordinal", effects = ordinal_effects))

found <- list(fits = fits, weighted_reml = weighted_reml(rows_for(list(weights = "copies"))), effects = effects, propensity = propensity,
              predictions = predictions, instruments = instruments, draws = draws, replays = replays, lacking = lacking)
jsonlite::write_json(found, "likelihoods.json", auto_unbox = TRUE, digits = 11)
