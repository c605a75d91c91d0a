# Runs the lab's requests in the guest, with no shell. Each message on the serial port is one line:
# a verb, a job number, and fields in hexadecimal. It ends when the lab does.
use strict;
use warnings;
use Fcntl qw(O_RDWR O_RDONLY O_WRONLY O_CREAT O_TRUNC);

my $FSYNC = 74;
my $CANNOT_START = 127;
my $NO_SUCH_FILE = 2;
$SIG{PIPE} = 'IGNORE';

my $port;
until (($_) = glob('/dev/vport*') and sysopen($port, $_, O_RDWR)) { select(undef, undef, undef, 0.05) }
my (%jobs, %pipes);

sub send_message {
  my ($verb, $id, $data) = @_;
  my $line = "$verb $id " . unpack('H*', $data) . "\n";
  substr($line, 0, syswrite($port, $line) // exit, '') while length $line;
}

sub sync_path {
  sysopen(my $handle, $_[0], O_RDONLY) or die "$_[0]: $!\n";
  syscall($FSYNC, fileno($handle)) == 0 or die "$_[0]: $!\n";
}

my %actions = (
  exec => sub {
    no warnings 'exec';
    exec { $_[0] } @_;
    print STDERR "cannot start $_[0]: $!";
    exit $CANNOT_START;
  },
  read => sub {
    open(my $file, '<', $_[0]) or $! == $NO_SUCH_FILE ? exit $NO_SUCH_FILE : die "$_[0]: $!\n";
    print while <$file>;
  },
  write => sub {
    my ($path, $content) = @_;
    mkdir(substr($path, 0, pos($path)), 0700) while $path =~ m{/}g;
    sysopen(my $file, "$path.$$", O_WRONLY | O_CREAT | O_TRUNC, 0600) or die "$path: $!\n";
    print $file $content and close($file) or die "$path: $!\n";
    sync_path("$path.$$");
    rename("$path.$$", $path) or die "$path: $!\n";
    sync_path($path =~ s{[^/]*$}{}r);
  },
);

sub start_job {
  my ($id, $action, @fields) = @_;
  pipe(my $in_read, my $in) and pipe(my $out, my $out_write) and pipe(my $err, my $err_write) or die "pipe: $!";
  my $pid = fork() // die "fork: $!";
  if ($pid == 0) {
    $SIG{PIPE} = 'DEFAULT';
    open(STDIN, '<&', $in_read) and open(STDOUT, '>&', $out_write) and open(STDERR, '>&', $err_write) or exit 1;
    eval { $action->(@fields); 1 } or do { print STDERR $@; exit 1 };
    exit 0;
  }
  $jobs{$id} = { pid => $pid, in => $in, open => 2 };
  $pipes{ fileno $out } = [ $out, $id, 'out' ];
  $pipes{ fileno $err } = [ $err, $id, 'err' ];
}

sub handle_request {
  my ($verb, $id, @fields) = split / /, $_[0], -1;
  @fields = map { pack 'H*', $_ } @fields;
  if ($actions{$verb}) { return start_job($id, $actions{$verb}, @fields) }
  my $job = $jobs{$id} or return;
  if ($verb eq 'input') { syswrite($job->{in}, $fields[0]) }
  elsif ($verb eq 'end') { close($job->{in}) }
  elsif ($verb eq 'kill') { kill 'KILL', $job->{pid} }
}

sub forward_output {
  my ($pipe, $id, $verb) = @{ $pipes{ $_[0] } };
  if (sysread($pipe, my $data, 65536)) { return send_message($verb, $id, $data) }
  delete $pipes{ $_[0] };
  return if --$jobs{$id}{open};
  waitpid(delete($jobs{$id})->{pid}, 0);
  send_message('exit', $id, $? & 127 ? 128 + ($? & 127) : $? >> 8);
}

send_message('ready', 0, '');
my $received = '';
while (1) {
  my $ready = '';
  vec($ready, $_, 1) = 1 for fileno($port), keys %pipes;
  select($ready, undef, undef, undef) > 0 or next;
  forward_output($_) for grep { vec($ready, $_, 1) } keys %pipes;
  next unless vec($ready, fileno($port), 1);
  sysread($port, $received, 65536, length $received) or exit;
  handle_request($1) while $received =~ s/^(.*)\n//;
}
