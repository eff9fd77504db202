# Writes glm.json: glm, glm.nb, sandwich and fixest on simulated data. Run from this folder.
suppressMessages({library(MASS); library(sandwich); library(fixest)})
set.seed(1)
n <- 150
d <- data.frame(x = round(rnorm(n), 3), z = round(rlnorm(n), 3), f = sample(3, n, TRUE), g = sample(15, n, TRUE),
                firm = sample(25, n, TRUE), year = sample(4, n, TRUE), w = sample(4, n, TRUE),
                o = round(rnorm(n, 0, 0.5), 3), trials = sample(12, n, TRUE))
eta <- with(d, 0.5 * x - 0.1 * z + 0.3 * (f == 2) + o)
d$event <- rbinom(n, 1, plogis(eta))
d$events <- rbinom(n, d$trials, plogis(eta))
d$count <- rnbinom(n, size = 1.5, mu = 2 * exp(eta))
d$amount <- signif(rgamma(n, 2, 2 / exp(eta)), 5)
d$rare <- rpois(n, 0.15 * exp(eta))
d$huge <- rnbinom(n, size = 3, mu = 1e9 * exp(eta))
d$tiny <- signif(1e-9 * rgamma(n, 0.4, 0.4 / exp(eta)), 5)
d$sparse <- d$count * (d$firm > 3)
exactly <- glm.control(1e-15, 500)

fit <- function(model, formula, weights) {
  d$weights <- weights
  environment(formula) <- environment()
  if (model == "negative_binomial") return(glm.nb(formula, d, weights = weights, control = exactly))
  family <- switch(model, logistic = binomial(), probit = binomial("probit"), poisson = poisson(), gamma = Gamma("log"))
  found <- glm(formula, family, d, weights = weights, control = exactly)
  # Fisher's scoring stops on the deviance, which settles long before the coefficients do.
  for (again in 1:30) found <- glm(formula, family, d, weights = weights, control = exactly, start = coef(found))
  found
}
case <- function(model, response, weighted) {
  offset <- if (weighted) " + offset(o)" else ""
  formula <- paste0(response, " ~ x + z + factor(f)", offset)
  compare <- paste0(response, " ~ x", offset)
  weights <- if (weighted) d$w else rep(1, n)
  large <- fit(model, as.formula(formula), weights)
  small <- fit(model, as.formula(compare), weights)
  test <- switch(model, negative_binomial = anova(small, large)[2, c("LR stat.", "Pr(Chi)")],
                 gamma = anova(small, large, test = "F")[2, c("F", "Pr(>F)")],
                 anova(small, large, test = "Chisq")[2, c("Deviance", "Pr(>Chi)")])
  figures <- list(deviance = large$deviance, null_deviance = large$null.deviance, log_lik = c(logLik(large)),
                  aic = AIC(large), bic = BIC(large))
  figures$theta <- large$theta
  list(model = model, formula = formula, compare = compare, weights = if (weighted) "w" else NA,
       rows = unname(coef(summary(large))), fit = lapply(figures, function(each) if (is.finite(each)) each else NA),
       hc3 = unname(sqrt(diag(vcovHC(large, "HC3")))), cr1 = unname(sqrt(diag(vcovCL(large, d$g, type = "HC1")))),
       anova = unlist(test, use.names = FALSE))
}
cases <- function(models, responses) {
  both <- function(model, response) list(case(model, response, FALSE), case(model, response, TRUE))
  suppressWarnings(unlist(Map(both, models, responses, USE.NAMES = FALSE), recursive = FALSE))
}
absorbed <- function(model, formula) {
  family <- if (model == "gamma") Gamma("log") else poisson()
  run <- function(rows, ...) suppressWarnings(feglm(as.formula(formula), rows, family, weights = ~w, fixef.rm = "infinite_coef",
    glm.tol = 1e-12, fixef.tol = 1e-11, glm.iter = 500, notes = FALSE, ...))
  found <- run(d)
  used <- d[obs(found), ]
  for (again in 1:30) found <- run(used, etastart = found$linear.predictors)
  clustered <- vcov(found, cluster = used$g, ssc = ssc(K.fixef = "full"))
  list(model = model, formula = formula, used = nobs(found), estimates = I(unname(coef(found))),
       deviance = deviance(found), cr1 = I(unname(sqrt(diag(clustered)))))
}

jsonlite::write_json(list(
  data = as.list(d),
  cases = cases(c("logistic", "probit", rep("poisson", 4), "gamma", "gamma", "negative_binomial", "negative_binomial",
                  "logistic", "probit"),
                c("event", "event", "count", "amount", "rare", "huge", "amount", "tiny", "count", "huge",
                  rep("cbind(events, trials - events)", 2))),
  absorbed = list(absorbed("poisson", "sparse ~ x + z | firm"), absorbed("poisson", "sparse ~ x + offset(o) | firm + year"),
                  absorbed("gamma", "amount ~ x + z | firm + year"))
), "glm.json", auto_unbox = TRUE, digits = 11, na = "null")
