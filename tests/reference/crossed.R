# Writes crossed.json, and the workers and firms that fixest is fitted to. Run from this folder.
suppressMessages(library(fixest))
setFixest_notes(FALSE)
set.seed(1)

# Three regions that no worker leaves. Some workers have one row, and some firms one worker.
spells <- sample(c(1, 4, 5, 6), 120, replace = TRUE)
worker <- rep(seq_along(spells), spells)
n <- length(worker)
region <- worker %% 3
moves <- cumsum(!duplicated(worker) | runif(n) < 0.4)
firm <- 100 * region + sample(16, max(moves), replace = TRUE, prob = 1 / 1:16)[moves]
effects <- rnorm(120)[worker] + rnorm(300)[firm]
d <- data.frame(worker, firm, region, year = sequence(spells), w = runif(n, 0.5, 3), x = rnorm(n) + effects, z = rnorm(n))
d$y <- d$x + effects + d$year / 3 + rnorm(n) * (1 + abs(d$z)) / 2
d$count <- rpois(n, exp(1.5 + d$y / 4))
d$amount <- rgamma(n, 4, exp(-d$y / 4))
path <- file.path("..", "data", "designs", "workers.csv")
write.csv(round(d, 3), path, row.names = FALSE)
d <- read.csv(path)

figures <- function(formula, model = "linear", weights = NULL) {
  w <- if (!is.null(weights)) d[[weights]]
  fit <- if (model == "linear") {
    feols(as.formula(formula), d, weights = w, fixef.rm = "none", fixef.tol = 1e-11)
  } else {
    family <- if (model == "poisson") poisson() else Gamma("log")
    feglm(as.formula(formula), d, family, weights = w, fixef.tol = 1e-11, glm.tol = 3e-13, glm.iter = 200,
          fixef.rm = "infinite_coef")
  }
  clustered <- function(by) unname(se(fit, vcov = as.formula(paste("~", by))))
  list(
    formula = formula, model = model, weights = weights,
    estimates = unname(coef(fit)), classical = unname(se(fit, vcov = "iid", ssc = ssc(K.exact = TRUE))),
    deviance = deviance(fit), robust = list(worker = clustered("worker"), firm = clustered("firm"))
  )
}
jsonlite::write_json(list(
  figures("y ~ x + z | worker + firm"),
  figures("y ~ x + z | worker + firm", weights = "w"),
  figures("y ~ x + z | worker + firm + year"),
  figures("y ~ x + z | worker"),
  figures("count ~ x + z | worker + firm", "poisson"),
  figures("count ~ x + z | worker + firm + year", "poisson", weights = "w"),
  figures("amount ~ x + z | worker + firm", "gamma")
), "crossed.json", digits = 11, auto_unbox = TRUE, null = "null")
