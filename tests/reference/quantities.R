# Writes quantities.json: statistics, marginaleffects and fixest on a simulated trial. Run from this folder.
suppressMessages({library(marginaleffects); library(fixest); library(splines)})
set.seed(1)
n <- 150
d <- data.frame(x = round(runif(n, 1, 5), 2), z = round(rnorm(n), 2), t = rbinom(n, 1, 0.5),
                g = sample(c("a", "b", "c"), n, TRUE), k = sample(3, n, TRUE), w = round(runif(n, 0.5, 3), 1),
                copies = sample(0:3, n, TRUE), time = sample(5, n, TRUE), firm = rep(1:15, each = 10))
eta <- with(d, -0.8 + 0.3 * x + 0.4 * z * t + 0.5 * t + 0.3 * (g == "b"))
d$y <- round(5 + eta + rnorm(n), 2)
d$event <- rbinom(n, 1, plogis(eta))
d$count <- rnbinom(n, size = 3, mu = d$time * exp(eta))
d$cost <- round(rgamma(n, 3, 3 / exp(eta)), 2) + 0.01
d$hits <- rbinom(n, d$time + 2, plogis(eta))
d$misses <- d$time + 2 - d$hits
d$m <- replace(round(d$x + rnorm(n), 2), seq(3, n, 11), NA)
write.csv(d, "../data/designs/trial.csv", row.names = FALSE, quote = FALSE, na = "")

statistics <- c(
  "mean(y)", "sum(count)", "length(y[g == 'a'])", "sd(y)", "var(log(cost))", "cov(x, y)", "cor(x, y)",
  "median(y)", "median(count[t == 1])", "quantile(cost, 0.95)", "quantile(y[x > 2 & g != 'c'], 0.1)",
  "mean(y > 6)", "mean(m, na.rm = TRUE)", "quantile(m, 0.3, na.rm = TRUE)", "sd(y[t == 1][x[t == 1] > 2])",
  "cor(x[g %in% c('a', 'b')], y[g %in% c('a', 'b')])", "sum(cost[t == 1]) / sum(time[t == 1])",
  "mean(pmin(cost, 3) / time)", "mean(y[!is.na(m)])", "mean(is.na(m))", "mean(ifelse(t == 1, y, 0))")
on <- function(rows) sapply(statistics, function(text) unname(eval(str2lang(text), rows)), simplify = FALSE)

figures <- function(formula, weighted = FALSE) {
  d$own <- if (weighted) d$w else 1
  fit <- summary(lm(as.formula(formula), d, weights = own))
  list(formula = formula, weighted = weighted, values = c(fit$r.squared, fit$adj.r.squared, fit$sigma))
}
absorbed <- feols(y ~ x + z | firm, d)

exactly <- glm.control(epsilon = 1e-13, maxit = 100)
families <- list(logistic = quasibinomial(), probit = quasibinomial("probit"), poisson = poisson(), gamma = Gamma("log"))
comparisons <- c(difference = "differenceavg", ratio = "ratioavg", lift = "ratioavg", odds_ratio = "lnoravg")
average <- function(fit, rows, effect) {
  scale <- if (is.null(effect$scale)) "difference" else effect$scale
  of <- effect$of
  values <- if (is.null(effect$values) && of %in% c("t", "g", "k")) sort(unique(d[[of]])) else effect$values
  common <- list(fit, newdata = rows, wts = "share", vcov = FALSE, type = "response")
  if (is.null(values)) return(do.call(avg_slopes, c(common, variables = of, eps = 1e-6))$estimate)
  if (scale == "mean") return(sapply(values, function(value) {
    common$newdata[[of]] <- value
    do.call(avg_predictions, common)$estimate
  }))
  pairs <- if (is.null(effect$contrast)) rbind(1, seq_along(values)[-1]) else combn(length(values), 2)
  found <- apply(pairs, 2, function(pair) {
    sides <- setNames(list(data.frame(low = rep(values[pair[1]], nrow(rows)), high = values[pair[2]])), of)
    do.call(avg_comparisons, c(common, list(variables = sides, comparison = comparisons[[scale]])))$estimate
  })
  switch(scale, lift = found - 1, odds_ratio = exp(found), found)
}
effects <- function(model, formula, asked, weighted = FALSE) {
  d$own <- if (weighted) d$w else 1
  d$share <- d$own * if (startsWith(formula, "cbind")) d$hits + d$misses else 1
  fit <- switch(model,
    linear = lm(as.formula(formula), d, weights = own),
    negative_binomial = MASS::glm.nb(as.formula(formula), d, weights = own, control = glm.control(1e-10, 100)),
    glm(as.formula(formula), families[[model]], d, weights = own, control = exactly))
  used <- d[complete.cases(d[all.vars(as.formula(formula))]), ]
  values <- lapply(asked, function(effect) {
    rows <- if (is.null(effect$among)) used else used[eval(str2lang(effect$among), used), ]
    groups <- if (is.null(effect$by)) list(rows) else split(rows, rows[[effect$by]])
    settings <- if (is.null(effect$at)) data.frame(none = 0) else rev(expand.grid(rev(effect$at), stringsAsFactors = FALSE))
    lapply(groups, function(group) lapply(seq_len(nrow(settings)), function(i) {
      group[names(settings)] <- settings[i, , drop = FALSE]
      average(fit, group, effect)
    }))
  })
  spec <- list(model = model, formula = formula, effects = asked)
  list(spec = c(spec, if (weighted) list(weights = "w")), values = unlist(values, use.names = FALSE))
}
asked <- list(
  list(of = "t"), list(of = "x"), list(of = "z", by = "t"), list(of = "g", contrast = "pairwise"),
  list(of = "g", scale = "mean"), list(of = "t", scale = "ratio", by = "g", at = list(z = c(-1, 1))),
  list(of = "x", values = c(3, 2, 4), scale = "lift", among = "t == 1"), list(of = "x", at = list(x = c(2, 4))),
  list(of = "t", at = list(z = c(0, 1), g = c("c", "a"))))
odds <- c(asked, list(list(of = "t", scale = "odds_ratio")))

jsonlite::write_json(list(
  statistics = on(d), repeated = on(d[rep(seq_len(n), d$copies), ]),
  weighted = with(cov.wt(d[c("x", "y")], d$w, cor = TRUE), c(center[["y"]], cor[1, 2])),
  figures = list(
    figures("y ~ x + g"), figures("y ~ m * t", TRUE), figures("y ~ 0 + x + z"), figures("y ~ x + I(2 * x)"),
    list(formula = "y ~ x + z | firm", weighted = FALSE, values = unname(c(r2(absorbed, c("r2", "ar2")), sigma(absorbed))))),
  effects = list(
    effects("linear", "y ~ log(x) + z * t + g", asked),
    effects("linear", "y ~ poly(x, 2) * t + z + g + m + offset(z / 2)", asked, TRUE),
    effects("logistic", "event ~ ns(x, 3) + z * t + g", odds),
    effects("logistic", "cbind(hits, misses) ~ x + I(x^2) + z + t * g", odds, TRUE),
    effects("probit", "event ~ bs(x, df = 4) + z + t + g + factor(k)", c(odds, list(list(of = "k"))), TRUE),
    effects("poisson", "count ~ x * z + t + g + offset(log(time))", asked),
    effects("negative_binomial", "count ~ sqrt(x) + z * t + g + offset(log(time))", asked),
    effects("gamma", "cost ~ x + z:t + t + g + m", asked, TRUE)),
  order = lapply(list(c(30, 0.5), c(100, 0.95), c(150, 0.25), c(150, 0.9), c(20, 0.95), c(5, 0.5)), function(each)
    list(rows = each[1], probability = each[2], ranks = qbinom(c(0.025, 0.975), each[1], each[2]) + 0:1))
), "quantities.json", auto_unbox = TRUE, digits = 11)
