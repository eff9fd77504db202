# Writes model_matrices.csv, a table, and model_matrices.json.gz, lm's model matrices for formulas over it.
# Run from this folder: LC_ALL=C.UTF-8 Rscript model_matrices.R
library(splines)
icuSetCollate(locale = "en_US")
stopifnot(identical(sort(c("B", "a")), c("a", "B")))
set.seed(20)

n <- 40
draw <- function(values) sample(rep_len(values, n))
holed <- function(values, count) replace(values, sample(n, count), NA)
write.csv(row.names = FALSE, na = "", file = "model_matrices.csv", data.frame(
  y = round(rnorm(n, 10), 2), x = round(runif(n, 0.5, 9), 2), z = round(rnorm(n), 3),
  m = holed(round(runif(n, 1, 50), 1), 3), k = draw(c(2, 10, 1, -3)), big = draw(c(1e5, 2.5, 1e-4, 123456)),
  f = draw(c("pear", "Quince", "apple")), g = draw(c("north", "East")),
  h = holed(draw(c("b 2", "b_1", "Ash", "élan")), 2), b = draw(c(TRUE, FALSE)),
  q = holed(draw(c(TRUE, FALSE, FALSE)), 2), `lot size` = sample(n), w = draw(1:3),
  day = as.Date("2020-01-01") + sample(90, n), check.names = FALSE
))
d <- read.csv("model_matrices.csv", na.strings = "", check.names = FALSE, colClasses = c(day = "Date"))

plain <- c("x", "z", "m", "f", "g", "h", "b", "q", "factor(k)", "`lot size`")
computed <- c(
  "log(x)", "log(x,2)", "log(base=3,x)", "log(x, b=10)", "log2(m)", "log10(x)", "log1p(x)", "exp(z)", "sqrt(m)",
  "abs(z)", "sin(2*pi*x/12)", "cos(z)", "floor(z)", "ceiling(z)", "round(k/2)", "round(x,1)", "round(z,2)",
  "round(m*5,-1)", "round(k*0.05+0.1,1)", "pmin(x,m,5)", "pmax(m,x,na.rm=TRUE)", "I(x^2)", "I(z**3)", "I(-z^2)",
  "I(2^-z)", "I(2^z^2)", "I(k%%3)", "I(k%%-4)", "I(z%/%0.25)", "I(k%/%-2)", "I(w%%0.1)", "I(w%/%0.1)", "I(x-z-k)",
  "I(x/k*z)", "I(-k%%3)", "I(m^0)", "I(x*1e5)", "I(x*100000L)", "I(x*0.0001+.50)", "I(x/1234567.891e-20)",
  "I(x+1e15)", "I(x*123456789012)", "I(x>4)", "I(m>=20|b)", "I(q&x<5)", "I(!q)", "I(!x>3&b)", "I(x+!b)",
  "I(b==!q)", "I(b+q)", "I(x>0)", "(z>0)", "I(f=='pear')", "I(h!=\"Ash\")", "I(f==g)", "I(k%in%c(1,2))",
  "I(k%in%1:3)", "I(k%in%-3:1)", "I(h%in%c('Ash',NA))", "I(m%in%c(NA,1))", "I(!h%in%'Ash')", "I(factor(k)==10)",
  "I(factor(k)%in%c(1,2))", "I(factor(b)==TRUE)", "is.na(m)", "is.na(h)", "ifelse(is.na(m),0,m)",
  "ifelse(q,x,z)", "ifelse(z>0,log(z),0)", "ifelse(b,'yes','No')", "ifelse(x>3,f,NA)", "ifelse(b,q,TRUE)",
  "ifelse(no=1,z>0,k)", "tolower(h)", "as.numeric(b)", "as.numeric(factor(f))", "as.numeric(factor(k))",
  "as.numeric(day)", "day", "I(day>'2020-02-10')", "I(day-mean(day))", "factor(big)", "factor(w*100000L)",
  "factor(k/3)", "factor(w*1e5)", "poly(x,2L)", "as.factor(q)", "factor(h)", "factor(k,levels=c(10,2,1))", "factor(w,labels=c('lo','hi','lo'))",
  "factor(w,labels='L')", "factor(f,c('pear','apple','fig','Quince'))", "factor(w,1:3,c('c','b','a'))",
  "relevel(factor(f),ref='pear')", "relevel(factor(k),'10')", "relevel(factor(k),ref=2)", "cut(x,3)", "cut(m,4)",
  "cut(x,c(1,3,6))", "cut(z,c(-Inf,0,Inf))", "cut(x,c(0,4,Inf))", "cut(k,c(-3,1,10),include.lowest=TRUE)",
  "cut(k,c(10,-3,2),right=FALSE,include.lowest=T)", "cut(x*1000,c(0,2500,5000,10000))", "cut(x*1000,2,dig.lab=5)",
  "cut(x,3,labels=FALSE)", "cut(x,c(0,4,9),c('low','high'))", "cut(x+1000,3)", "cut(x,c(0,median(x),10))",
  "poly(x,1)", "poly(x,2)", "poly(z,degree=4)", "poly(day,2)", "poly(m,3,raw=TRUE)", "poly(x,9)", "scale(x)",
  "scale(m)", "scale(x,FALSE)", "scale(x,scale=FALSE)", "scale(x,2,3)", "I(scale(x)^2)", "ns(x)", "ns(x,2)",
  "ns(m,df=4)", "ns(x,knots=c(5,3))", "ns(x,3,intercept=TRUE)", "ns(x,knots=4,Boundary.knots=c(2,7))",
  "ns(x,3,Boundary.knots=c(2,7))", "splines::ns(z,3)", "bs(x)", "bs(m,5)", "bs(x,df=3,degree=1)",
  "bs(x,knots=c(4,4),degree=2)", "bs(x,5,intercept=TRUE)", "bs(x,4,Boundary.knots=c(2,7))", "I(x-mean(x))",
  "I(m/sd(m,na.rm=TRUE))", "I(x>median(x))", "I(b-mean(b))"
)
written <- c(
  "y ~ 1", "y ~ .", "log(y) ~ . - m", "I(y/x) ~ . - h - q", "y ~ . + x:f - day", "y ~ (. - day - h - big)^2", "y ~ b - 1",
  "y ~ 0 + b + f", "y ~ x:b - 1", "y ~ x + x:f + g - 1", "y ~ f:g + g:b - 1", "y ~ x + x:f + z:g + 0", "y ~ f:g",
  "y ~ -1 + x + 1", "y ~ x - 0", "y ~ x - (1 - z)", "y ~ x + -1", "y ~ y + x", "y ~ y * f", "log(y) ~ y + x",
  "y ~ x + x^2", "y ~ f/x", "y ~ (f + g)/x", "y ~ f/g/x", "y ~ x %in% f", "y ~ f + (x + z) %in% (f + g)",
  "y ~ g:f + f", "y ~ x:z + x:f", "y ~ x + offset(z)", "y ~ offset(log(m)) + offset(x) + f", "y ~ x > 3",
  "y ~ x + !b", "y + x ~ f", "scale(y) ~ x", "b ~ x", "(y > 10) ~ x", "y ~ (f + x - 1) * g", "y ~ (x + z + f + g)^9"
)

expression <- function(depth) {
  if (depth == 0) return(sample(if (runif(1) < 0.85) plain else computed, 1))
  side <- function() {
    inner <- expression(sample(depth, 1) - 1)
    if (grepl(" ", inner) && runif(1) < 0.6) paste0("(", inner, ")") else inner
  }
  operator <- sample(c("+", "*", ":", "/", "%in%", "-", "^"), 1, prob = c(6, 3, 4, 1, 1, 1, 1))
  if (operator == "^") sprintf("(%s + %s)^%d", side(), side(), sample(2:3, 1)) else paste(side(), operator, side())
}
generated <- replicate(400, paste(
  sample(c("y", "log(y)"), 1), "~", expression(sample(2:3, 1)), sample(c("", "", "- 1", "+ 0"), 1)
))
subsets <- c("f != 'apple'", "m > 10", "k %in% c(1, 10) | b", "x > mean(x) & !is.na(h)")

# Many matrices share columns, so each is stored once and referred to by its place, from 0.
pool <- list()
places <- new.env()
pooled <- function(column) {
  column <- signif(as.numeric(column), 12)
  key <- paste(column, collapse = " ")
  if (is.null(places[[key]])) {
    places[[key]] <- length(pool)
    pool[[length(pool) + 1]] <<- column
  }
  places[[key]]
}
reference <- function(formula, subset = NULL, counts = NULL) {
  rows <- if (is.null(counts)) seq_len(n) else rep(seq_len(n), d[[counts]])
  data <- `rownames<-`(d[rows, ], NULL)
  condition <- if (!is.null(subset)) str2lang(subset)
  fit <- try(suppressWarnings(eval(bquote(lm(.(as.formula(formula)), data, subset = .(condition), x = TRUE)))), TRUE)
  spec <- Filter(Negate(is.null), list(formula = formula, subset = subset, counts = counts))
  if (inherits(fit, "try-error") || is.null(fit[["x"]])) return(list(spec = spec))
  if (ncol(fit$x) > 150) return(NULL)
  list(
    spec = spec, names = I(colnames(fit$x)), assign = I(fit$assign), rows = pooled(rows[as.integer(rownames(fit$x))]),
    dropped = length(fit$na.action), columns = I(unname(apply(fit$x, 2, pooled))),
    response = pooled(model.response(fit$model)), offset = if (!is.null(fit$offset)) pooled(fit$offset)
  )
}
cases <- c(
  lapply(c(written, paste("y ~", computed), generated), reference),
  lapply(sample(generated, 40), function(formula) reference(formula, subset = sample(subsets, 1))),
  lapply(c("y ~ poly(x, 2) + scale(m)", "y ~ ns(x, 3) * g", "y ~ I(x > median(x)) + h"), reference, counts = "w")
)

new <- data.frame(x = c(-2, 4.4, 15), f = c("pear", "pear", "apple"), k = c(10, 10, 2))
predictions <- lapply(
  c("y ~ poly(x, 3) * f", "y ~ ns(x, 4)", "y ~ bs(x, 5)", "y ~ bs(x, 3, degree = 1)", "y ~ scale(x) + factor(k)"),
  function(formula) {
    fit <- lm(as.formula(formula), d)
    right <- delete.response(terms(fit))
    list(formula = formula, matrix = model.matrix(right, suppressWarnings(model.frame(right, new, xlev = fit$xlevels))))
  }
)

output <- gzfile("model_matrices.json.gz", "w", compression = 9)
writeLines(con = output, jsonlite::toJSON(digits = NA, auto_unbox = TRUE, null = "null", list(
  cases = Filter(Negate(is.null), cases), pool = lapply(pool, I), new_rows = new, predictions = predictions
)))
close(output)
