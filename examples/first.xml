<?xml version="1.0" encoding="UTF-8"?>
<EventSubscriptionData xmlns="http://www.bea.com/infra/events/subscription"
                       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
                       xsi:schemaLocation="http://www.bea.com/infra/events/subscription subscriptions.xsd">
  <eventSubscription>
    <!-- "tocsin listen" answers at this address. -->
    <endPoint name="first">
      <url>http://127.0.0.1:9100/events</url>
    </endPoint>
    <!-- Optional: SOAP instead of JSON, only some events, another retry schedule.
    <notifierClass>soap</notifierClass>
    <eventType>order.*</eventType>
    <expression>total >= 100 AND customer.country IN ('DE', 'FR')</expression>
    <delivery timeout="30s" minDelay="1s" maxDelay="1m"/>
    -->
  </eventSubscription>
</EventSubscriptionData>
