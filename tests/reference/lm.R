# Writes lm.json: R's classical inference on the example data. Run from this folder.
ames <- read.csv("../../bootfit/example/ames.csv")

case <- function(formula, weights = NULL, subset = NULL) {
  call <- list(quote(lm), as.formula(formula), quote(ames))
  if (!is.null(weights)) call$weights <- as.name(weights)
  if (!is.null(subset)) call$subset <- str2lang(subset)
  fit <- eval(as.call(call))
  # Older versions of summary.lm count an offset as explained variation.
  if (!is.null(fit$offset)) fit$fitted.values <- fit$fitted.values - fit$offset
  fit$offset <- NULL
  s <- summary(fit)
  f <- if (is.null(s$fstatistic)) rep(NA_real_, 3) else unname(s$fstatistic)
  list(
    spec = Filter(Negate(is.null), list(formula = formula, weights = weights, subset = subset)),
    terms = I(names(coef(fit))), rows = unname(cbind(coef(s), confint(fit, level = 0.9))),
    fit = list(r_squared = s$r.squared, adj_r_squared = s$adj.r.squared, sigma = s$sigma, statistic = f[1],
               p_value = pf(f[1], f[2], f[3], lower.tail = FALSE), log_lik = c(logLik(fit)), aic = AIC(fit),
               bic = BIC(fit), df_residual = fit$df.residual))
}

jsonlite::write_json(list(
  case("price ~ area * I(fireplaces > 0)"),
  case("price ~ 1"),
  case("price ~ 0 + area + central_air", weights = "rooms"),
  case("log(price) ~ log(area) + bedrooms", weights = "fireplaces", subset = "neighborhood == 'Gilbert'"),
  case("log(price) ~ year_sold + offset(log(area))")
), "lm.json", auto_unbox = TRUE, digits = NA, na = "null")
