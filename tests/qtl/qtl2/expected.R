# Writes expected.json.gz from the reference crosses, with R/qtl2 0.38:
#   Rscript expected.R "$GENESTATS_DATA_DIR/reference/qtl"
suppressMessages(library(qtl2))
folder <- commandArgs(TRUE)[1]
out <- list()
keep <- function(name, values) out[[name]] <<- signif(as.numeric(values), 9)
made_up_weights <- function(ids) setNames(1 + seq_along(ids) %% 3, ids)

iron <- read_cross2(file.path(folder, "iron/iron.yaml"))
pr <- calc_genoprob(iron, error_prob = 0.002)
y <- iron$pheno[, "liver", drop = FALSE]
high <- (y > median(y)) * 1
male <- cbind(male = (!iron$is_female) * 1)
x <- get_x_covar(iron)
w <- made_up_weights(rownames(y))
loco <- calc_kinship(pr, "loco")
keep("binary", scan1(pr, high, addcovar = male, Xcovar = x, model = "binary"))
keep("binary weights", scan1(pr, high, addcovar = male, Xcovar = x, model = "binary", weights = w))
keep("binary interactive", scan1(pr, high, addcovar = male, intcovar = male, Xcovar = x, model = "binary"))
keep("interactive", scan1(pr, y, addcovar = male, intcovar = male, Xcovar = x))
keep("interactive kinship", scan1(pr, y, loco, addcovar = male, intcovar = male, Xcovar = x))
keep("weights", scan1(pr, y, addcovar = male, Xcovar = x, weights = w))
keep("weights kinship", scan1(pr, y, loco, addcovar = male, Xcovar = x, weights = w))
at <- function(marker) pull_genoprobpos(pr, marker = marker)
coefficients <- function(name, ...) {
  fit <- fit1(at("D16Mit30"), ..., addcovar = male, zerosum = FALSE)
  keep(paste("effects", name), c(fit$coef[1:3], fit$SE[1:3]))
}
coefficients("binary", high, model = "binary")
coefficients("weights", y, weights = w)
coefficients("weights kinship", y, kinship = loco[["16"]], weights = w)
fit <- fit1(at("D16Mit30"), y, addcovar = male, intcovar = male, zerosum = FALSE)
keep("effects interactive", fit$coef[5:6])
loci <- c("D2Mit17", "D8Mit294", "D16Mit30")
keep("drop one", sapply(loci, function(marker) {
  others <- lapply(setdiff(loci, marker), function(other) at(other)[, -1])
  fit1(at(marker), y, addcovar = do.call(cbind, c(list(male), others)))$lod
}))
keep("error lod", do.call(cbind, calc_errorlod(iron, pr))[1:20, ])
keep("map iron", unlist(lapply(est_map(iron, error_prob = 0.002, tol = 1e-9), diff)))
set.seed(1)
limits <- summary(scan1perm(pr, y, addcovar = male, Xcovar = x, n_perm = 2000, perm_Xsp = TRUE,
                            chr_lengths = chr_lengths(iron$gmap)))
keep("thresholds", c(limits$A, limits$X))
keep("threshold binary", summary(scan1perm(pr, high, model = "binary", Xcovar = x, n_perm = 400)))

grav2 <- read_cross2(file.path(folder, "grav2/grav2.yaml"))
keep("map grav2", unlist(lapply(est_map(grav2, error_prob = 0.002, tol = 1e-9), diff)))

doex <- read_cross2(file.path(folder, "doex/DOex.json"))
pr <- calc_genoprob(doex, error_prob = 0.002)
male <- cbind(male = (!doex$is_female) * 1)
snps <- data.frame(snp_id = paste0("v", 1:120), chr = rep(c("2", "X"), each = 60),
                   pos = 70.25 + 0:59 / 2, sdp = 1 + (1:120 * 37) %% 254)
lods <- function(found) {  # one variant of each index stands for the rest
  by_variant <- lapply(split(found$snpinfo, found$snpinfo$chr), function(info)
    setNames(found$lod[info$snp_id[info$index], 1], info$snp_id))
  unlist(unname(by_variant))[snps$snp_id]
}
for (model in c("additive", "genotype")) {
  probs <- if (model == "additive") genoprob_to_alleleprob(pr) else pr
  found <- scan1snps(probs, doex$pmap, doex$pheno, calc_kinship(pr, "loco"), addcovar = male,
                     snpinfo = index_snps(doex$pmap, snps), keep_all_snps = TRUE)
  keep(paste("snps", model), lods(found))
}
writeLines(jsonlite::toJSON(out, digits = NA), gzfile("expected.json.gz"))
