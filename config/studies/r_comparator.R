# Reads scores.txt and q.txt, writes profiles.txt, and prints the log-likelihood.
scores <- read.table("scores.txt", na.strings = "-1")
q <- read.table("q.txt")
fit <- GDINA::GDINA(scores, q, model = "DINA", verbose = 0)
profiles <- GDINA::personparm(fit, "MAP")[, seq_len(ncol(q))]
write.table(profiles, "profiles.txt", row.names = FALSE, col.names = FALSE)
cat(format(as.numeric(logLik(fit)), digits = 15))
