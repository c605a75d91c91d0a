/** The commit of each released version, oldest first. Every one must upgrade straight to the working tree. */
export const RELEASES = ['5d72754'];
